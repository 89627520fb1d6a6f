"""Times SageMath's exact minimiser on a model from standard input. It runs in SageMath's own Python."""

import json
import sys
import time

import sage.all__sagemath_combinat  # noqa: F401 - sets up the library
from sage.all__sagemath_modules import QQ, matrix, vector
from sage.combinat.recognizable_series import RecognizableSeriesSpace

model = json.load(sys.stdin)
operators = [matrix(QQ, [[QQ(entry) for entry in line] for line in rows]) for rows in model["operators"]]
start = vector(QQ, [QQ(entry) for entry in model["start"]])
series = RecognizableSeriesSpace(QQ, list(range(len(operators))))(
    operators, start, vector(QQ, [1] * len(start))
)
began = time.perf_counter()
dimension = series.minimized().dimension()
print(json.dumps([time.perf_counter() - began, int(dimension)]))
