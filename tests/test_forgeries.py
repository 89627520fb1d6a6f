"""Each rule has a forgery that both checkers refuse for it, and that shows when the rule is taken out."""

import ast
import importlib
import json
import pkgutil
import re
from pathlib import Path

import forgeries
import pytest
from forgeries import FORGERIES, TRUE

from exactpsr.certificate import checker, fast

for module in pkgutil.iter_modules(forgeries.__path__):
    importlib.import_module(f"forgeries.{module.name}")

# Where each of these functions takes a rule's name.
NAME_AT = {"require": 1, "expect": 1, "require_same": 2, "MalformedError": 0}
RULES = [
    name.value
    for call in ast.walk(ast.parse(Path(checker.__file__).read_text(encoding="utf-8")))
    if isinstance(call, ast.Call) and ast.unparse(call.func) in NAME_AT
    if isinstance(name := call.args[NAME_AT[ast.unparse(call.func)]], ast.Constant)
]


def refusal(check, certificate):
    """The rule and the message, or None if the certificate is accepted."""
    try:
        check(
            checker.parse(certificate if isinstance(certificate, bytes) else json.dumps(certificate).encode())
        )
    except checker.RefusedError as error:
        return error.rule, str(error)
    return None


def test_each_rule_is_stated_once_and_has_a_forgery():
    specification = (Path(__file__).parent.parent / "proofs/specification.md").read_text(encoding="utf-8")
    assert sorted(RULES) == sorted({forgery.rule for forgery in FORGERIES.values()})
    assert sorted(RULES) == sorted(re.findall(r"^\| \*\*([a-z-]+)\*\* \|", specification, re.MULTILINE))


def test_the_true_certificates_are_accepted():
    for certificate in TRUE:
        assert checker.check(certificate) == fast.check(certificate)


@pytest.mark.parametrize("fault", FORGERIES)
def test_both_checkers_refuse_a_forgery_for_its_fault_alone(fault, monkeypatch):
    make, rule, later_rule = FORGERIES[fault]
    certificate = make()
    assert refusal(checker.check, certificate) == refusal(fast.check, certificate)
    assert refusal(checker.check, certificate)[0] == rule
    for name in ("require", "expect"):
        apply = getattr(checker, name)
        monkeypatch.setattr(
            checker, name, lambda ok, it, text, apply=apply: it == rule or apply(ok, it, text)
        )
    assert (refusal(checker.check, certificate) or [None])[0] == later_rule
