"""Experiments on a known model, in floating point: sampling from it, and judging predictors against it.

- `simulator` and `environment` draw episodes, and `tracking` gives the true predictions along them.
- `predictors` puts models and users' functions in one form, which `scoring` compares with the truth.
- `paper` and `oracle` run the paper's learners, and `crosscheck` judges any learner by the exact engine.
- `windows` and `window_losses` say how much of the past a predictor needs.
"""
