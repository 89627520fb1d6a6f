"""The exact value of each PRISM operator, and the bounds that say where doubles can be trusted."""

import math
from fractions import Fraction

import pytest

from exactpsr import ModelError
from exactpsr.formats.prism.expressions import ProgramVariable, Undefined, as_scalar, compute
from exactpsr.formats.prism.program import resolve
from exactpsr.formats.prism.syntax import parse

NAMES = """mdp const double p;
formula inf = 1/0; formula nan = 0/0; formula undefined = mod(1, 0); formula root = pow(2, 0.5);
module m up : [-2..5]; down : [-7..3]; bit : [0..1]; flag : bool; endmodule
"""


def resolved(text):
    """The expression, which may use the `NAMES`."""
    return resolve(parse(f"{NAMES} rewards true : {text}; endrewards"), {}).reward_items[0].amount


def truth(text):
    """The value of a constant condition: True, False or `Undefined`."""
    return resolve(parse(f"{NAMES} rewards {text} : 1; endrewards"), {}).reward_items[0].guard.value


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("min(2, 3)", 2),
        ("min(3, 2)", 2),
        ("max(2, 3)", 3),
        ("max(3, 2)", 3),
        ("min(inf, 2)", 2),
        ("min(10^400, 2)", 2),
        ("floor(7/2)", 3),
        ("floor(-7/2)", -4),
        ("floor(-root)", -2),
        ("ceil(5/2)", 3),
        ("ceil(-7/2)", -3),
        ("ceil(root)", 2),
        ("mod(-7, 3)", 2),
        ("mod(7, 1)", 0),
        ("(1/root) * (1/root)", Fraction(1, 2)),
        ("1/inf", 0),
        ("pow(3, -2)", Fraction(1, 9)),
        ("pow(8/27, 2/3)", Fraction(4, 9)),
        ("pow(2/root, 4)", 4),
        ("pow(inf, -1)", 0),
        ("pow(inf, 10^6)", math.inf),
        ("log(4, 8)", Fraction(2, 3)),
        ("log(36, 6)", 2),
        ("log(10^200, 10)", 200),
        ("floor(log(10^30 - 1, 10))", 29),
        ("log(1/1000, 100)", Fraction(-3, 2)),
        ("log(4/9, 2/3)", 2),
        ("log(4/9, 27/8)", Fraction(-2, 3)),
        ("log(root, 4)", Fraction(1, 4)),
        ("1 / ((root + 1) * (root - 1) - 1)", math.inf),
        ("pow(0.5, 2000) / 0", math.inf),
        ("floor(log(6, 2) - log(3, 2))", 1),
        ("ceil(log(6, 2) - log(3, 2))", 1),
        ("1/0", math.inf),
        ("-1/2/0", -math.inf),
    ],
)
def test_the_value_of_an_operator(text, expected):
    value = resolved(text).value
    assert (value, type(value)) == (expected, type(expected))


@pytest.mark.parametrize("text", ["0/0", "min(1, nan)", "min(nan, 1)", "max(1, nan)", "max(nan, 1)"])
def test_what_is_not_a_number_stays_so(text):
    assert math.isnan(resolved(text).value)


@pytest.mark.parametrize(
    "text",
    [
        "mod(7/2, 2)",
        "mod(7, 3/2)",
        "mod(7, -2)",
        "mod(7, 0)",
        "pow(-2, 0.5)",
        "pow(0, -1)",
        "log(-1, 2)",
        "log(0, 2)",
        "log(2, 0)",
        "log(-2, -2)",
        "log(2, 1)",
        "floor(inf)",
        "root = nan ? 1 : 0",
        "undefined = 0 ? 1 : 2",
    ],
)
def test_an_operation_without_a_result_is_undefined(text):
    assert isinstance(resolved(text).value, Undefined)


def test_a_connective_needs_its_first_operand_and_perhaps_not_its_second():
    assert truth("false & undefined = 0") is False
    assert truth("true | undefined = 0") is True
    for text in ("undefined = 0 & true", "undefined = 0 & false", "undefined = 0 | true"):
        assert isinstance(truth(text), Undefined)


@pytest.mark.parametrize("number", ["1", "1/2", "inf", "nan"])
def test_no_number_is_above_or_below_nan(number):
    assert truth(f"{number} <= nan") is truth(f"nan <= {number}") is False


@pytest.mark.parametrize(
    "text",
    [
        "inf = inf",
        "pow(root * inf, 10^6) > 0",
        "log(6, 2) - log(3, 2) = 1",
        "log(6, 5) = log(2, 5) + log(3, 5)",
        "root > 1.414 & root < 1.415 & root < inf",
        "(root + 1) * (root - 1) = 1",
        "1 = (root + 1) * (root - 1)",
    ],
)
def test_numbers_are_compared_by_value(text):
    assert truth(text) is True


def test_a_true_equation_that_sympy_cannot_decide_is_undefined_rather_than_false():
    assert isinstance(truth("log(3 + 2 * root, 1 + root) = 2"), Undefined)
    assert isinstance(truth("floor(log(10^200 - 1, 10)) = 199"), Undefined)


@pytest.mark.parametrize("number", [2, 15, 17, 10**20 - 1, 10**20 + 1, 2**201, 3**301, 10**80 + 10**40])
def test_a_root_is_rounded_to_the_right_side(number):
    below = math.isqrt(number)
    assert truth(f"floor({number}^0.5) = {below} & ceil({number}^0.5) = {below + 1}") is True
    assert truth(f"floor(0 - {number}^0.5) = -{below + 1}") is True


@pytest.mark.parametrize(
    ("base", "exponent"), [("100", 50), ("-100", 50), ("1/100", 50), ("100", -50), ("10^50", 2)]
)
def test_a_power_may_have_just_as_many_digits_as_the_limit(base, exponent, set_limits):
    set_limits(NUMBER_DIGITS=100)
    assert resolved(f"pow({base}, {exponent})").value in (10**100, Fraction(1, 10**100))
    set_limits(NUMBER_DIGITS=99)
    assert isinstance(resolved(f"pow({base}, {exponent})").value, Undefined)


@pytest.mark.parametrize("text", ["pow(root, 1000)", "pow(root / 10^20, -10)", "pow(root, 1000.5)"])
def test_the_power_of_an_irrational_number_has_a_limit_too(text, set_limits):
    set_limits(NUMBER_DIGITS=100)
    assert isinstance(resolved(text).value, Undefined)


@pytest.mark.parametrize("sign", [1, -1])
def test_the_power_of_a_parameter_may_reach_the_limit_on_degrees(sign, set_limits):
    p = resolved("p").value
    set_limits(EXPRESSION_DEGREE=3)
    assert compute("pow", [p, 3 * sign]) == (p * p * p) ** sign
    assert isinstance(compute("pow", [p, 4 * sign]), Undefined)


def test_only_rational_values_enter_a_model():
    for text in ("root", "inf"):
        with pytest.raises(TypeError):
            as_scalar(resolved(text).value)


@pytest.mark.parametrize("text", ["min(p, 1)", "floor(p)", "pow(2, p)", "pow(p, 0.5)", "p > 0 ? 1 : 0"])
def test_a_parameter_needs_a_value_where_the_result_is_no_rational_function(text):
    with pytest.raises(ModelError, match="--set p=…"):
        resolved(text)


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("up ? 1 : 2", "a condition and two values of one type"),
        ("flag ? true : 2", "a condition and two values of one type"),
        ("flag = 1 ? 1 : 2", "two values of one type"),
        ("flag + 1", "numbers"),
    ],
)
def test_operands_of_the_wrong_type_are_refused(text, wanted):
    with pytest.raises(ModelError, match=f"takes {wanted}"):
        resolved(text)


@pytest.mark.parametrize(
    ("text", "bound"),
    [
        ("-4", 4),
        ("up", 5),
        ("down", 7),
        ("up + down", 12),
        ("up - down", 12),
        ("up * down", 35),
        ("min(up, down)", 7),
        ("flag ? up : down", 7),
        ("up < down ? 0 : 0", 1),
        ("pow(down, 1)", 7),
        ("pow(down, 3)", 343),
        ("pow(bit, 53)", 1),
        # Twice the modulus, which the translation adds to a remainder.
        ("mod(down, 1)", 2),
        ("mod(down, 5)", 10),
        ("up * 0 + (2^53 - 1)", 2**53 - 1),
    ],
)
def test_the_bound_of_an_integral_expression(text, bound):
    assert resolved(text).bound == bound


@pytest.mark.parametrize(
    "text",
    [
        "2^53",
        "bit + (2^53 - 1)",
        "up / 1",
        "log(up, 2)",
        "mod(up, 0)",
        "mod(up, down)",
        "pow(up, -1)",
        "pow(up, down)",
        # The translation would write it as a product of so many factors.
        "pow(bit, 54)",
    ],
)
def test_what_doubles_may_get_wrong_is_not_integral(text):
    assert not resolved(text).is_integral


def test_a_variable_holds_the_whole_numbers_of_its_range():
    values = [-3, -2, Fraction(1, 2), 5, 6]
    assert list(filter(ProgramVariable("x", -2, 5).can_hold, values)) == [-2, 5]
