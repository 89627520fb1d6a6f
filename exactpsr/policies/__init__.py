"""Policies, the files that solvers write them in, and their certified values.

Every policy is first made into a finite-state *controller*, and only controllers are given values:

    task              the question: a model, a discount and a horizon
    evaluation        makes a controller of whatever policy was given, and has its value certified
    controller        what a controller is
    controllers       controllers from Python values, and the uniformly random one
    policy_graph      controllers from pomdp-solve's .pg files
    alpha_vectors     reads a solver's vectors, and `alpha_controller` makes a controller of them
    optimum           the best controller, from `decision_process` and `near_optimum`
    legality          refuses a controller that can take an unavailable action

A controller's value is found by these, which need not be right, since the checker proves their result:

    values            chooses between an exact value and an interval, and writes the certificate
    chain             the Markov chain of a system that is run by a controller
    exact_sums        the exact sum of its rewards
    enclosures        an interval that holds that sum, for which `float_solver` solves the equations
    convergence       whether there is a sum at all
"""
