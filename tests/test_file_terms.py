"""Each check and each index of exact JSON and of .npz archives, on a case where it matters."""

import json
import sys
import zipfile
from dataclasses import replace
from io import BytesIO

import numpy as np
import pytest
from model_checks import assert_same_model, read_text

from exactpsr import FloatModel, InputError, LimitError, ModelError, System, export, load, verify
from exactpsr.formats.exact_json import json_text
from exactpsr.formats.npz import parse_npz

ACTION = {
    "transitions": [[1, 0, "1"], [0, 2, "1/3"], [0, 1, "2/3"]],
    "emissions": [[0, 0, 1], [1, 0, 1], [2, 1, 1]],
    "targets": [0, 1, 1],
}
POMDP = {
    "format": "exactpsr-model",
    "version": 1,
    "kind": "pomdp",
    "states": ["ä", 7],
    "actions": ["go"],
    "observations": ["x", "y"],
    "initial": ["1", "0"],
    "dynamics": [ACTION],
}
PSR = {key: POMDP[key] for key in ("format", "version", "actions", "observations")} | {
    "kind": "psr",
    "initial": ["1"],
    "operators": [[[[0, 0, "1"]], []]],
    "final": ["1"],
}


def read(record, **changes):
    return read_text(json.dumps(record | changes))


def action(**changes):
    return {"dynamics": [ACTION | changes]}


def test_a_pomdp_with_only_the_keys_that_it_needs():
    system = read(POMDP)
    assert (system.states, system.notes, system.scaled) == (("ä", "7"), (), False)
    assert (system.discount, system.rewards, 3 * system.predict("go y go x")) == (None, None, 1)
    assert '"ä"' in json_text(system)
    assert_same_model(read_text(json_text(system)), system)


@pytest.mark.parametrize("discount", [0, 1])
def test_optional_keys(discount):
    system = read(POMDP, discount=discount, scaled=True, rewards=[[-1, 1, -1, -1, "5"]])
    assert (system.discount, system.scaled, system.expected_rewards) == (discount, True, [{1: 5}])
    assert read(PSR, precision="6 digits; start 0 0; transitions 1/9 0; emissions 0 0").precision is None


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format": "other"}, '"format" is not "exactpsr-model"'),
        ({"format": "other", "evidence": 1}, "this is a certificate"),
        ({"version": 2}, "version 2 is unknown"),
        ({"kind": "mdp"}, "neither"),
        ({"parameters": [["p", "0", 1]]}, "three strings"),
        ({"parameters": [["p", "0"]]}, "a parameter must be a list of 3 items"),
        ({"parameters": [["p", "0", "1"]], "discount": "p"}, "discount must be from 0 to 1"),
        ({"discount": "3/2"}, "discount must be from 0 to 1"),
        ({"discount": "-1/2"}, "discount must be from 0 to 1"),
        ({"discount": "q"}, ": discount: "),
        ({"discount": 0.5}, "write numbers as strings"),
        ({"states": ["a", None]}, "states must be a list of names"),
        ({"states": "ab"}, "states must be a list of 2 items"),
        ({"observations": []}, "at least one"),
        ({"dynamics": [[]]}, r"dynamics\[0\] must be an object"),
        (action(targets=[0, 1, 2]), "targets must be indices"),
        (action(targets=[0, 1, -1]), "targets must be indices"),
        (action(targets=[0, 1, True]), "targets must be indices"),
        (action(emissions=[[0, 0, 1], "abc"]), "must be a list of 3 items"),
        (action(emissions=[[0, 0, 1], [1, 0]]), "must be a list of 3 items"),
        (action(emissions=[[0, 0, 1], [1, 2, 1]]), r"the entry \[1, 2, 1\] lies outside the sizes \(3, 2\)"),
        (action(emissions=[[0, 0, 1], [1, 0, True]]), "write numbers as strings"),
        (action(emissions=[[0, 0, 1], [1, 0, 1], [0, 0, 1]]), "lists a cell twice"),
    ],
)
def test_faults(changes, message):
    with pytest.raises(ModelError, match=message):
        read(POMDP, **changes)


def test_no_two_cells_of_a_wide_table_are_taken_for_one():
    cells = [[state, arrival, "1/3"] for state in range(2) for arrival in range(3)]
    assert 3 * read(POMDP, **action(transitions=cells)).predict("go y") == 1


def test_no_two_cells_of_a_tall_table_are_taken_for_one():
    assert read(POMDP, **action(emissions=[[0, 1, 1], [1, 0, 1], [2, 0, 1]])).predict("go x go y") == 1


def test_only_a_candidate_psr_need_not_sum_to_one(tmp_path, set_limits):
    path, model = tmp_path / "candidate.json", read(PSR)
    path.write_text(json.dumps(PSR | {"operators": [[[[0, 0, "1/2"]], []]]}))
    assert verify(model, path).verdict == "refuted"
    with pytest.raises(ModelError, match="do not sum to 1"):
        load(path)
    path.write_text(json.dumps(POMDP | action(transitions=[[0, 0, "1"], [1, 0, "1/2"]])))
    with pytest.raises(ModelError, match="do not sum to 1"):
        verify(model, path)
    set_limits(TABLE_ENTRIES=2)
    with pytest.raises(LimitError, match=r"3 entries in dynamics\[0\].transitions"):
        read(POMDP)


def test_a_psr_is_written_with_its_rewards_its_core_tests_and_sorted_cells(tmp_path):
    export("tiger", tmp_path / "psr.json", rewards=True)
    assert verify("tiger", tmp_path / "psr.json", rewards=True)
    export("tiger", tmp_path / "psr.json", memory=1)
    memories = json.loads((tmp_path / "psr.json").read_bytes())["memories"]
    assert sorted(len(memory["core_tests"]) for memory in memories) == [1, 2, 2]
    backwards = read(POMDP, **action(emissions=[[0, 0, 1], [1, 0, 1], [2, 0, 1]], targets=[0, 1, 0]))
    record = json.loads(json_text(replace(backwards, has_hidden_states=False)))
    assert record["operators"] == [[[[0, 0, "1/3"], [0, 1, "2/3"], [1, 0, "1"]], []]]


def test_what_is_saved_in_floats(tmp_path):
    path = tmp_path / "model.npz"
    assert load("tiger").save(path) == ()
    with np.load(path) as arrays:
        assert set(arrays) == {"initial", "operators", "final", "actions", "observations"}
    with pytest.raises(ModelError, match="where an exact model is needed"):
        load(path)
    with pytest.raises(InputError, match="cannot be exact"):
        load("tiger").save(path, exact=True)
    for rewards in (False, True):
        assert not export("tiger", path, rewards=rewards).notes
        assert bool(FloatModel.load(path).core_tests) != rewards
        assert verify("tiger", path, rewards=rewards)


def test_a_change_of_basis_for_size_says_so(tmp_path, monkeypatch):
    for module in ("model.blocks", "formats.npz", "compression.stable_core"):
        monkeypatch.setattr(f"exactpsr.{module}.MOST_FLOAT_PARAMETERS", 10)
    (note,) = export("tiger", tmp_path / "model.npz").notes
    assert "too many parameters" in note


def test_a_change_of_basis_gets_a_note(tmp_path):
    near = ["500000000001/1000000000000", "499999999999/1000000000000"]
    system = System.from_arrays([np.eye(2, dtype=int)], [[["1/2", "1/2"], near]], rewards=[[1, 1]])
    (note,) = export(system, tmp_path / "model.npz").notes
    assert "better basis" in note
    (note,) = export(system, tmp_path / "model.npz", rewards=True).notes
    assert "core intents" in note


@pytest.mark.parametrize(("zeros", "is_compressed"), [(1, False), (2, True)])
def test_only_operators_with_many_zeros_are_compressed(zeros, is_compressed, tmp_path):
    operators = np.array([0.0] * zeros + [0.5] * (4 - zeros)).reshape(1, 1, 2, 2)
    FloatModel(np.ones(2), operators, np.ones(2), ("a",), ("x",)).save(tmp_path / "model.npz")
    with zipfile.ZipFile(tmp_path / "model.npz") as archive:
        assert (archive.getinfo("operators.npy").compress_type != zipfile.ZIP_STORED) == is_compressed


def declared(key, shape, kind="<f8", data=b""):
    """An archive of one array, whose header need not fit its data."""
    content = BytesIO()
    with zipfile.ZipFile(content, "w") as packed, packed.open(f"{key}.npy", "w") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": kind, "fortran_order": False, "shape": shape})
        file.write(data)
    return content.getvalue()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\x93NUMPY", "not an .npz archive"),
        (b"PK\x03\x04", "the archive is damaged"),
        (declared("other", (10**9,)), "'other', which no model has"),
        (declared("operators", (0, 101)), "^101 entries in operators"),
        (declared("operators", (51,), "<c16"), "^816 bytes in operators: the limit is 800"),
        (declared("operators", (100,)), "its data is cut short"),
        (
            declared("actions", (2,), "<U1", np.array([65, sys.maxunicode + 1], "<u4").tobytes()),
            "damaged text",
        ),
        (declared("actions", (1,), "<U1", np.array([sys.maxunicode], "<u4").tobytes()), "no initial"),
    ],
    ids=range(8),
)
def test_an_archive_is_checked_before_it_is_read(content, message, set_limits):
    set_limits(FLOAT_ENTRIES=100)
    with pytest.raises((ModelError, LimitError), match=message):
        parse_npz(content)
