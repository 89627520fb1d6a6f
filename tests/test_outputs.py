"""No output destroys an input or a file of another kind, and none floods a terminal."""

import gzip
import json
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import exactpsr
from exactpsr import InputError

# For each kind of file, commands that write one to the name that follows them, and an ending for that name.
WRITERS = {
    "certificate": [
        ("analyze tiger --proof", ".json"),
        ("verify tiger tiger --proof", ".json.gz"),
        ("value tiger uniform --proof", ".json"),
        ("landmarks tiger --proof", ".json"),
    ],
    "JSON model": [("export tiger -o", ".json")],
    "npz": [("export tiger -o", ".npz")],
    "pomdp": [("export tiger -o", ".pomdp"), ("export tiger-p --exact -o", ".pomdp")],
    "log": [("simulate tiger --steps 5 -o", ".csv")],
    "plot": [("spectrum tiger --plot", ending) for ending in (".png", ".pdf", ".svg")],
    "equations": [
        (f"equations {options} -o", ".txt")
        for options in (
            "tiger",
            "tiger-p --json",
            "tiger --matrices --digits 3",
            "tiger --matrices --json",
            "cheese --memory 1",
            "tiger ε",
            "tiger --format latex",
            "tiger --format python",
        )
    ],
}


def test_a_file_is_replaced_by_its_own_kind_alone(run):
    contents = {}
    for kind, commands in WRITERS.items():
        for number, (command, ending) in enumerate(commands):
            path = Path(f"{kind}{number}{ending}")
            assert [run(*command.split(), path).exit_code for _ in range(2)] == [0, 0], command
            contents[kind] = path.read_bytes()
    contents |= {"notes": b"# Notes\n\nMine.\n", "paper": b"%PDF-1.5\n", "data": b"user,choice\n1,left\n"}
    for kind, ((command, ending), *_) in WRITERS.items():
        path = Path(f"precious{ending}")
        for other in contents.keys() - {kind}:
            path.write_bytes(contents[other])
            result = run(*command.split(), path)
            assert (result.exit_code, path.read_bytes()) == (2, contents[other]), (kind, other)
            assert "choose another name" in result.stderr
    assert not list(Path().glob(".exactpsr*"))


def test_a_glob_after_proof_keeps_the_first_model(run):
    for name in ("a.pomdp", "b.pomdp"):
        exactpsr.export("tiger", name)
    assert "a.pomdp already holds a .pomdp model" in run("analyze", "--proof", "a.pomdp", "b.pomdp").stderr
    assert exactpsr.verify("tiger", "a.pomdp")


def test_functions_keep_inputs_and_other_kinds_too(tmp_path):
    model, arrays, packed = tmp_path / "model.json", tmp_path / "arrays.npz", tmp_path / "notes.csv.gz"
    exactpsr.load("tiger").save(model)
    np.savez(arrays, measurements=[1, 2])
    packed.write_bytes(gzip.compress(b"notes"))
    before = [path.read_bytes() for path in (model, arrays, packed)]
    for write in (
        lambda: exactpsr.export(model, model),
        lambda: exactpsr.save_certificate(exactpsr.analyze("tiger").certificate, model),
        lambda: exactpsr.analyze("tiger").psr.to_floats().save(arrays),
        lambda: exactpsr.simulate("tiger", 5).save(packed),
    ):
        with pytest.raises(InputError, match="choose another name"):
            write()
    assert [path.read_bytes() for path in (model, arrays, packed)] == before


def test_an_empty_file_is_filled_and_a_successful_export_is_truthy(tmp_path):
    (tmp_path / "psr.json").touch()
    written = exactpsr.export("tiger", tmp_path / "psr.json")
    assert written
    assert list(written) == list(written.notes) == []
    assert exactpsr.verify("tiger", tmp_path / "psr.json")


def test_a_large_matrix_is_cut_to_the_screen_unless_all_is_asked_for(run):
    lines = run("matrix", "tiger", "--length", 3).stdout.splitlines()
    assert max(map(len, lines)) <= 200
    assert lines[-1].startswith("… these are 100 of 259 histories")
    whole = run("matrix", "tiger", "--length", 3, "--full").stdout.splitlines()
    record = json.loads(run("matrix", "tiger", "--length", 3, "--json").stdout)
    assert whole[-1].split()[-259:] == record["matrix"][-1]
    assert "…" not in run("matrix", "tiger").stdout


def test_reading_a_small_file_takes_little_memory():
    exactpsr.load("tiger")
    tracemalloc.start()
    exactpsr.load("tiger")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50 * 2**20
