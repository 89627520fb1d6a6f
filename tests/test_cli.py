import csv
import io
import json
import os
import select
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from reference import TABLE_1

import exactpsr
from exactpsr.cli import main

COMMAND = [sys.executable, "-m", "exactpsr"]


def cycle(states, actions=1):
    moves = "\n".join(f"T: * : {s} : {(s + 1) % states} 1" for s in range(states))
    return f"states: {states}\nactions: {actions}\nobservations: 2\n{moves}\nO: * : * : 0 1\nO: * : 0\n0 1\n"


def test_each_command_is_a_python_function(run):
    for name in main.list_commands(None):
        assert callable(getattr(exactpsr, name))
        assert run(name, "--help").exit_code == 0


def test_help_has_whole_summaries_and_examples_that_run(run):
    assert "..." not in run("--help").output.partition("Commands:")[2]
    for name in main.list_commands(None)[1:]:
        example = run(name, "--help").output.splitlines()[-1].strip().removeprefix("exactpsr ")
        assert example.startswith(name)
        assert run(*shlex.split(example)).exit_code == 0, example


def test_a_mistyped_policy_is_told_the_names(run):
    assert "nor 'uniform' or 'optimal'" in run("value", "tiger", "best").stderr


def test_float32_errors_are_shown_as_decimals_with_advice_that_works(run):
    T, O, start = exactpsr.load("tiger").to_arrays(floats=True)
    operators = np.einsum("ast,ato->aost", T, O).astype(np.float32)
    np.savez("single.npz", initial=start, operators=operators, final=np.ones(2))
    result = run("verify", "tiger", "single.npz")
    assert result.exit_code != 0
    assert "float32 alone" in result.stderr
    assert run("verify", "tiger", "single.npz", "--tolerance", result.stderr.split()[-1]).exit_code == 0
    np.savez("halved.npz", initial=start, operators=operators / 2, final=np.ones(2))
    result = run("verify", "tiger", "halved.npz")
    assert "float32" not in result.stderr
    assert "true        0.5\n" in result.stdout


def test_analyze_json(run):
    record = json.loads(run("analyze", "float-reset", "--json").stdout)
    expected = {"model": "float-reset", "states": 5, "rank": 5, "any_start_rank": 5, "psr_parameters": 120}
    assert record.items() >= (expected | {"mpsr_parameters": 96, "notes": []}).items()
    assert record["core_tests"][:2] == ["ε", "reset 0"]
    landmark = record["memories"][1]
    assert landmark.items() >= {"memory": "1", "rank": 1, "landmark": True, "core_tests": ["ε"]}.items()
    assert landmark["predictions"]["float 0 reset 0"] == "1/2"
    assert json.loads(run("analyze", "paint", "--rewards", "--json").stdout)["reward_error"] == "4/3"


def test_text_stays_short_at_a_high_rank(run):
    Path("cycle").write_text(cycle(300))
    lines = run("analyze", "cycle").stdout.splitlines()
    assert "300 (certified)" in lines[1]
    assert len(lines) < 20
    assert max(map(len, lines)) <= 110


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_bad_file_does_not_stop_the_comparison(run, jobs):
    Path("bad.pomdp").write_text("states: 2\nnonsense: 3")
    Path("=1+1").write_text(cycle(3))
    result = run("analyze", *TABLE_1[:3], "bad.pomdp", "=1+1", "--format", "csv", "--jobs", jobs)
    rows = list(csv.DictReader(io.StringIO(result.stdout)))
    assert [row["model"] for row in rows] == [*TABLE_1[:3], "'=1+1"]
    assert (rows[2]["memory_ranks"], rows[2]["mpsr_parameters"]) == ("1,1,1,1,2,2,3", "792")
    assert (result.exit_code, "bad.pomdp, line 2" in result.stderr) == (2, True)


def test_files_of_one_name_are_told_apart(run):
    for size, folder in enumerate(("old", "new"), 2):
        Path(folder).mkdir()
        Path(folder, "model").write_text(cycle(size))
    lines = run("analyze", "old/model", "new/model").stdout.splitlines()
    assert [line.split()[:2] for line in lines[1:]] == [["old/model", "2"], ["new/model", "3"]]
    assert json.loads(run("analyze", "old/model", "--json").stdout)["model"] == "old/model"


def test_proofs_are_saved_checked_and_repeatable(run):
    for name in ("one.json.gz", "two.json.gz"):
        assert run("analyze", "cheese", "--proof", name).exit_code == 0
    assert Path("one.json.gz").read_bytes() == Path("two.json.gz").read_bytes()
    assert run("check", "one.json.gz", "--model", "cheese").stdout.startswith(
        "one.json.gz: accepted: rank 11"
    )
    assert run("check", "one.json.gz", "--model", "tiger").exit_code == 1
    assert run("analyze", "tiger", "paint", "--proof", ".").exit_code == 0
    result = run("check", "tiger.json", "missing", "paint.json")
    assert (result.exit_code, result.stdout.count("accepted")) == (2, 2)


@pytest.mark.parametrize(
    "arguments",
    [
        ["landmarks", "soccer"],
        ["verify", "tiger", "tiger"],
        ["verify", "tiger", "--core", "ε"],
        ["verify", "tiger", "--equation", "Pr(open-left tiger-left) = 1/2"],
    ],
)
def test_other_proofs(run, arguments):
    run(*arguments, "--proof", "proof.json")
    assert run("check", "proof.json", "--model", arguments[1]).exit_code == 0


def test_verify_json(run):
    result = run("verify", "tiger", "--equation", "Pr(listen tiger-left) = 1/2", "--json")
    expected = {"verdict": "refuted", "witness": "listen tiger-left", "true": "149/200", "claimed": "1/2"}
    assert (result.exit_code, json.loads(result.stdout).items() >= expected.items()) == (1, True)


def test_predictions_and_equations(run):
    assert (
        run("predict", "tiger", "listen tiger-left", "--history", "listen tiger-left").stdout == "149/200\n"
    )
    assert json.loads(run("matrix", "float-reset", "--at", "1", "--json").stdout)["matrix"] == [
        ["1", "1", "0", "0", "1"]
    ]
    record = json.loads(run("equations", "tiger", "listen", "tiger-right", "--json").stdout)
    assert (record["test"], record["terms"]) == ("listen tiger-right", {"ε": "1", "listen tiger-left": "-1"})


def test_observed_rewards_apply_to_both_sides(run):
    run("export", "tiger", "--observe-rewards", "-o", "seen.json")
    run("export", "tiger", "--observe-rewards", "-o", "seen.pomdp")
    for candidate in ("tiger", "seen.json", "seen.pomdp"):
        assert run("verify", "tiger", candidate, "--observe-rewards").exit_code == 0


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("analyze nowhere", 2, "neither a file nor a bundled model"),
        ("analyze tiger --memory 40", 3, "the limit is 16"),
        ("analyze tiger --memory 14", 3, "the limit is 200,000"),
        ("analyze tiger --memory soon", 2, "expected an"),
        ("analyze tiger paint --proof both.json", 2, "an existing folder"),
        ("analyze model --proof model", 2, "would destroy it"),
        ("analyze model --rewards", 2, "has no rewards"),
        ("analyze tiger --format dot --rewards", 2, "--rewards has no effect"),
        ("analyze tiger --format latex --full", 2, "--full has no effect"),
        ("verify tiger --equation Pr(ε)=2 --equation Pr(ε)=1", 2, "--equation takes one value"),
        ("matrix tiger --at tiger-left --at tiger-right", 2, "--at takes one value"),
        ("simulate floats.npz --steps 9 -o log.csv --row-tolerance 0.1", 2, "holds floats"),
        ("simulate tiger --steps 9 -o log.json", 2, "written as CSV"),
        ("simulate tiger --steps 9 -o -", 2, "standard output"),
        ("export tiger -o nowhere/out.json", 2, "folder does not exist"),
        ("export tiger -o out.txt", 2, "must end in"),
        ("matrix cheese --length 9", 3, "the limit is"),
        ("landmarks tiger --length 99", 3, "the limit is 16"),
        ("predict float-reset reset1 --history float1", 2, "probability 0"),
        ("verify tiger", 2, "exactly one of"),
        ("verify tiger tiger --any-start", 2, "not with a candidate"),
        ("equations float-reset reset1 --at float1", 2, "cannot occur"),
        ("equations cheese --sparse 9", 3, "the limit is"),
    ],
)
def test_errors_are_clear_and_lose_nothing(run, arguments, status, message):
    Path("model").write_text(cycle(3))
    result = run(*arguments.split())
    assert (result.exit_code, result.stdout) == (status, "")
    assert message in result.stderr
    assert [path.read_text() for path in Path().iterdir()] == [cycle(3)]


def test_a_small_analysis_loads_no_heavy_library():
    output = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], "analyze", "tiger"],
        capture_output=True,
        check=True,
    )
    loaded = {line.split("|")[-1].strip() for line in output.stderr.decode().splitlines()}
    assert "numpy" in loaded
    assert loaded.isdisjoint({"sympy", "scipy", "rich"})


def test_output_trouble_is_never_taken_for_a_refutation():
    narrow = subprocess.run(
        [*COMMAND, "analyze", "tiger"],
        capture_output=True,
        check=True,
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
    )
    assert "ε" in narrow.stdout.decode()
    reader, writer = os.pipe()
    os.close(reader)
    closed = subprocess.run(
        [*COMMAND, "verify", "tiger", "tiger"], stdout=writer, stderr=subprocess.PIPE, check=False
    )
    os.close(writer)
    assert (closed.returncode, b"Error" in closed.stderr) == (141, False)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_progress_shows_on_a_terminal_and_ctrl_c_ends_cleanly(tmp_path):
    (tmp_path / "long").write_text(cycle(2500, 4))
    terminal, device = os.openpty()
    arguments = ["analyze", tmp_path / "long", "--proof", tmp_path / "proof"]
    process = subprocess.Popen([*COMMAND, *arguments], stderr=device, env=os.environ | {"TERM": "xterm"})
    shown = b""
    while b"independent sequences" not in shown and select.select([terminal], [], [], 60)[0]:
        shown += os.read(terminal, 4096)
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 130
    while select.select([terminal], [], [], 0)[0]:
        shown += os.read(terminal, 4096)
    assert b"independent sequences" in shown
    assert b"interrupted" in shown
    assert b"Traceback" not in shown
    assert [path.name for path in tmp_path.iterdir()] == ["long"]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize(
    ("command", "status"),
    [
        ("verify tiger tiger 2>/dev/full", 0),
        ("verify tiger tiger 2>&-", 0),
        ("verify tiger tiger >/dev/full", 2),
        ("verify nowhere tiger 2>/dev/full", 2),
        ("verify --no-such-option 2>/dev/full", 2),
    ],
)
def test_a_broken_stream_never_gives_status_1(command, status):
    line = f"{shlex.join(COMMAND)} {command}"
    assert subprocess.run(line, shell=True, capture_output=True, check=False).returncode == status


@pytest.mark.parametrize("module", ["click", "flint"])
def test_a_crash_never_gives_status_1(module):
    program = f"import sys; sys.modules[{module!r}] = None; from exactpsr.__main__ import run; run()"
    crash = subprocess.run(
        [sys.executable, "-c", program, "verify", "tiger", "tiger"], capture_output=True, check=False
    )
    assert (crash.returncode, b"no verdict" in crash.stderr) == (70, True)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_sigterm_stops_the_workers(tmp_path):
    for name in ("first", "second"):
        os.mkfifo(tmp_path / name)
    command = [*COMMAND, "analyze", "first", "second", "--jobs", "2"]
    process = subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE)
    # Opening returns once a worker is reading, and writing fails once no process is.
    with (tmp_path / "first").open("wb", buffering=0) as pipe:
        process.terminate()
        assert process.communicate(timeout=60)[1] == b"error: terminated\n"
        assert process.returncode == 143
        with pytest.raises(BrokenPipeError):
            pipe.write(b"states: 1")


def test_a_users_function_cannot_end_with_status_1(run):
    Path("policy.py").write_text("def choose(history):\n    raise SystemExit(1)\n")
    result = run("simulate", "tiger", "--steps", 5, "-o", "log.csv", "--policy", "policy.py:choose")
    assert (result.exit_code, result.stderr) == (2, "error: policy.py, line 2: SystemExit: 1\n")


def test_any_space_may_surround_a_memory_length(run):
    assert "2 of length 1" in run("analyze", "tiger", "--memory", "\x1c1\u00a0").stdout
