from contextlib import suppress

import pytest
from flint import fmpq
from hypothesis import given
from hypothesis import strategies as st

from exactpsr import ExactPSRError, InputError, LimitError, limits
from exactpsr.algebra.functions import variables
from exactpsr.builders.numbers.expressions import evaluate, named, read_expression

p, q, pq = variables(["p", "q", "pq"])
ATOM = named({"p": p, "q": q, "pq": pq})


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1 + 2*3 - 4/8", fmpq(13, 2)),
        ("2^3^2", 512),
        ("-2**2", -4),
        ("2^-2", fmpq(1, 4)),
        ("1 - -1e-1", fmpq(11, 10)),
        ("3 × (1 − .5)", fmpq(3, 2)),
        ("2p", 2 * p),
        ("1/2 p", p / 2),
        ("p q - pq", p * q - pq),
        ("(1-p)(1+p)/(1-p)", 1 + p),
        ("2p^2 q", 2 * p * p * q),
        (r"\frac{1}{3} \cdot \left(1 - p^{2}\right)", (1 - p * p) / 3),
        ("p - p", 0),
    ],
)
def test_arithmetic(text, value):
    assert evaluate(text, ATOM) == value


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "character 1: expected a number or a known name, but found the end"),
        ("1 + r", "character 5: expected a number or a known name, but found 'r'"),
        ("(1 + p", r"character 7: expected '\)'"),
        ("2 3", "character 3: expected an operator"),
        ("p2", "character 2: expected an operator"),
        ("1/(p-p)", "character 2: division by zero"),
        ("0^-1", "division by zero"),
        ("p^(1/2)", "whole number"),
        ("2^p", "whole number"),
        ("__import__('os')", "character 1"),
    ],
)
def test_errors_give_the_position(text, message):
    with pytest.raises(InputError, match=message):
        evaluate(text, ATOM)


@pytest.mark.parametrize(
    "text",
    ["(" * 5000 + "1", "2^" * 5000 + "1", "9^9^9", "(9^9999)^9999", "p^5000", "(1+p+q+pq)^900"],
    ids=range(6),
)
def test_limits(text):
    with pytest.raises(LimitError):
        evaluate(text, ATOM)


def test_a_caller_reads_on_from_the_end_of_an_expression():
    assert read_expression("2p + 1 = q", 0, ATOM) == (2 * p + 1, 7)
    assert read_expression("2p + 1 = q", 8, ATOM) == (q, 10)


def test_atoms_that_refuse_an_operation_give_an_error():
    with pytest.raises(InputError, match="character 2: these terms cannot be combined"):
        evaluate("x*x", named({"x": object()}))


@given(st.text("pq01.e+-*/^() ", max_size=14))
def test_whatever_is_read_prints_as_text_with_the_same_value(text):
    value = None
    with suppress(ExactPSRError):
        value = evaluate(text, ATOM)
    assert value is None or evaluate(str(value), ATOM) == value


def test_the_limit_on_digits_counts_decimal_ones():
    assert evaluate(f"10^{limits.NUMBER_DIGITS}") == fmpq(10) ** limits.NUMBER_DIGITS
    with pytest.raises(LimitError, match="digits in an expression"):
        evaluate(f"10^{limits.NUMBER_DIGITS * 101 // 100}")
