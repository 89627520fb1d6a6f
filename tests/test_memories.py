import csv
import itertools
import shutil
import subprocess
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference import TABLE_1, pomdps
from sympy.utilities.iterables import multiset_partitions

import exactpsr
from exactpsr import System, analyze, landmarks, verify
from exactpsr.algebra.modular import Modulus, primes
from exactpsr.model.blocks import in_echelon_basis
from exactpsr.model.memory import longer_suffixes
from exactpsr.structure.schemes.lattice import Lattice
from exactpsr.structure.spaces import Spaces


def assert_smallest(system):
    found = analyze(system, "auto")
    assert found.mpsr_parameters <= min(analyze(system, length).mpsr_parameters for length in (0, 1, 2))
    return found


@given(pomdps(4))
def test_theorem_1(pomdp):
    found = assert_smallest(pomdp.system)
    assert verify(pomdp.system, found.psr)
    assert analyze(pomdp.system, str(found.scheme)).mpsr_parameters == found.mpsr_parameters
    assert found.scheme.listed is None or len(found.memories) == len(found.scheme.listed)


@given(pomdps(4))
def test_an_exhaustive_search_beats_every_partition(pomdp):
    found, steps = analyze(pomdp.system, "auto"), list(pomdp.suffix_ranks(2))
    assert found.search.exhaustive
    if len(steps) == len(pomdp.operators):
        counts = (analyze(pomdp.system, scheme).mpsr_parameters for scheme in multiset_partitions(steps))
        assert found.mpsr_parameters <= min(counts)


@pytest.mark.parametrize("name", ["tiger", "network", "bridge"])
def test_the_search_knows_the_ranks_of_long_suffixes(name):
    system = exactpsr.load(name)
    spaces = Spaces(system, Modulus(next(primes())), any_start=False)
    lattice, suffixes = Lattice(spaces), [()]
    for length in (1, 2, 3):
        suffixes = [longer for suffix in suffixes for longer in longer_suffixes(system.alphabet, suffix)]
        if length < 3:
            lattice.prepare(suffixes)
        assert all(lattice.ranks[lattice.of_suffix(each)] == spaces.suffixes[each].rank for each in suffixes)


@pytest.mark.parametrize("share", range(4))
def test_theorem_1_on_real_models(data, share):
    with (data / "answers.tsv").open() as file:
        rows = [row for row in csv.DictReader(file, delimiter="\t") if row["file"].startswith("corpus")]
    for row in [row for row in rows if row["rank"] != "refused" and int(row["rank"]) <= 300][share::4]:
        if len((system := exactpsr.load(data / row["file"])).states) <= 300:
            assert_smallest(system)


@pytest.mark.parametrize(("name", "count"), [("shuttle", 405), ("4x3", 680), ("float-reset", 72)])
def test_bundled_models_shrink(name, count):
    found = analyze(name, "auto")
    assert found.mpsr_parameters <= count
    assert verify(name, found.psr)


@pytest.mark.parametrize(
    ("file", "count"),
    [("saci-s12-a6-z5.95", 2340), ("tiger-grid", 87_450), ("hallway", 244_530), ("hallway2", 634_570)],
)
def test_real_models_shrink(data, file, count):
    system = exactpsr.load(data / "corpus" / f"{file}.POMDP")
    found = analyze(system, "auto")
    assert found.mpsr_parameters <= count
    # In the basis of core tests, the two hallways' parameters take many seconds to write out.
    assert verify(system, found.psr if found.rank < 50 else in_echelon_basis(found.decomposition.psr))


def test_longer_suffixes_are_found_where_they_pay():
    def step(state, _):
        bias = {(0, 0): "1/2", (0, 1): "1/3", (1, 0): "1/5", (1, 1): "1/7"}[state]
        return [(bias, (state[1], 1), 1), (f"1 - {bias}", (state[1], 0), 0)]

    second_order = System.from_function(step, (0, 0), ["go"])
    found = analyze(second_order, "auto")
    assert (found.scheme.length, len(found.landmarks), found.mpsr_parameters) == (3, 4, 16)


def test_impossible_steps_do_not_make_an_unchanged_model_cheaper():
    found = analyze("network", "auto")
    assert (str(found.scheme), found.mpsr_parameters) == ("0", 448)


def test_a_users_own_scheme():
    found = analyze("4x3", "left, right, neither, both, {good, bad}")
    assert (found.mpsr_parameters, found.landmarks[-1].memory) == (680, "{good, bad}")
    assert found.psr.core_tests("good") == found.psr.core_tests("{bad, good}") == [()]


def test_landmarks_of_length_2():
    counts = [(len(found.landmarks), len(found.memories)) for found in (analyze(name, 2) for name in TABLE_1)]
    assert counts == [(4, 6), (2, 5), (14, 25), (1, 7), (9, 36), (2, 11), (15, 23), (2, 3)]


@given(pomdps(), st.integers(0, 4))
def test_shortest_landmarks_by_brute_force(pomdp, longest):
    settled = {name for k in range(longest + 1) for name, rank in pomdp.suffix_ranks(k).items() if rank == 1}

    def ends(name):
        return {" ".join(name.split()[cut + 1 :]) or "ε" for cut in range(len(name.split()))} - {name}

    found = landmarks(pomdp.system, longest)
    assert {landmark.memory for landmark in found} == {name for name in settled if not ends(name) & settled}
    for landmark in found[-1:]:
        (memory,) = (
            m for m in analyze(pomdp.system, landmark.length).memories if m.memory == landmark.memory
        )
        assert landmark.predictions == memory.predictions


def test_soccers_shortest_landmarks_have_length_3():
    assert not landmarks("soccer", 2)
    expected = {memory.memory for memory in analyze("soccer", 3).landmarks}
    assert {landmark.memory for landmark in landmarks("soccer", 3)} == expected
    assert len(expected) == 16


def test_rank_prunes_the_search():
    noise = [[f"{n}/45" for n in itertools.islice(itertools.cycle(range(1, 10)), s, s + 9)] for s in range(2)]
    found = landmarks(System.from_arrays([[[1, 0], [0, 1]]] * 3, [noise] * 3), 16)
    assert (len(found), len(found.certificate["evidence"]["landmarks"])) == (0, 9 + 27)


HOSTILE = System.from_arrays([[[0, 1], [1, 0]]], [[[1, 0], [0, 1]]], observations=['"];x->y\\', "<b>&amp;"])


def test_the_picture():
    dot = analyze("float-reset").psr.to_dot()
    assert dot.count("->") == 6
    assert dot.count("landmark") == 1
    texts = [node.text for node in ElementTree.fromstring(analyze(HOSTILE).psr._repr_svg_()).iter()]
    assert set(HOSTILE.observations) <= set(texts)


@pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")
def test_graphviz_shows_names_as_they_are():
    drawn = subprocess.run(
        ["dot", "-Tsvg"], input=analyze(HOSTILE).psr.to_dot().encode(), capture_output=True, check=True
    )
    assert set(HOSTILE.observations) <= {node.text for node in ElementTree.fromstring(drawn.stdout).iter()}


def test_notebook_tables_escape_names():
    for shown in (HOSTILE, analyze(HOSTILE), exactpsr.matrix(HOSTILE)):
        assert "&lt;b&gt;&amp;amp;" in shown._repr_html_()
        assert "<b>" not in shown._repr_html_()
    assert r"\Pr(\text{listen tiger-left})" in exactpsr.equations("tiger")._repr_latex_()


def test_an_only_action_is_left_out_of_memories_and_they_can_be_typed_back(run):
    assert "no landmark up to length 4 (2 observations)" in run("landmarks", "rrxor", "--length", 4).output
    assert "\n0 0 1 0  " in run("landmarks", "rrxor", "--length", 7).output
    typed = exactpsr.analyze("rrxor", "1, 0 0, 1 0")
    assert str(typed.scheme) == str(exactpsr.analyze("rrxor", "1, 0 step 0, 1 step 0").scheme)
    for length in (3, 4):
        assert run("equations", "rrxor", "--memory", length, "--at", "1 0").output.startswith("# memory 1 0:")
