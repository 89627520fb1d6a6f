"""The fast checker's rational functions, against fractions at a point, and their limit on degrees."""

import itertools
import operator

import pytest
from flint import fmpq, fmpq_mpoly_ctx

from exactpsr.certificate import checker
from exactpsr.certificate.fast import functions
from exactpsr.certificate.fast.functions import Ratio

p, q = fmpq_mpoly_ctx.get(("x", 2)).gens()
POINT = fmpq(2, 7), fmpq(-3, 5)


def at_point(number):
    return number.above(*POINT) / number.below(*POINT) if isinstance(number, Ratio) else number


@pytest.mark.parametrize("operation", [operator.add, operator.sub, operator.mul])
def test_arithmetic_gives_the_value_at_a_point(operation):
    numbers = [Ratio(p + 1, q - 2), Ratio(p * q + 3, 2 * p), fmpq(5, 3), 4]
    for left, right in itertools.product(numbers, repeat=2):
        assert at_point(operation(left, right)) == operation(at_point(left), at_point(right))


@pytest.mark.parametrize(
    ("polynomial", "terms"), [(p**5 * q - 1, 12), (p**3 - q**3, 10)], ids=["by each degree", "by the total"]
)
def test_the_limit_is_on_the_terms_that_cancelling_could_leave(polynomial, terms, monkeypatch):
    for above, below in itertools.permutations([polynomial, p - 2]):
        monkeypatch.setattr(functions, "_MOST_POLYNOMIAL_TERMS", terms)
        assert Ratio(above, below)
        monkeypatch.setattr(functions, "_MOST_POLYNOMIAL_TERMS", terms - 1)
        with pytest.raises(checker.RefusedError, match="lower degree"):
            Ratio(above, below)
    assert Ratio(polynomial, p) and Ratio(p, polynomial)  # a single term cannot add any
