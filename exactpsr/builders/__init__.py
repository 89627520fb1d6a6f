"""Building a `LinearSystem` from Python values, and what the readers of files share with that.

- `arrays`, `step_functions`, `hidden_markov` and `soccer` are behind `System.from_…` and `exactpsr.soccer`.
- `inputs` and `tables` gather a user's numbers, `numbers` decides what each stands for, and `assembly` puts
  them into the sparse form of `model.dynamics`.
- `availability`, `first_step`, `observed_rewards` and `parameters` make a changed copy of a model.
- `candidates` opens the linear models that users give to be judged.

A model repeats a few numbers many times. So a table holds *codes*: indices into a list of exact values.
"""
