"""Reading POMDPX, the XML format of the solver SARSOP.

A POMDPX model is *factored*: a state is a value for each of several variables, and so are an action and an
observation. A *factor* is a table of the probabilities of some variables, its *children*, given others, its
*parents*. The probability of a step is the product of its factors. The *flat* model has one state for each
combination of values. A file passes through these modules:

    document     parses the XML
    variables    reads the variables, and numbers the combinations of their values
    factors      reads each table as rules
    flattening   multiplies the factors out
    reader       does those in turn, and makes the system
"""
