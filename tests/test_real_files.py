"""Reading other people's files. These tests need --data."""

import csv

import pytest
from model_checks import assert_same_tables, steps

from exactpsr import ModelError, load

REFUSALS = {
    "corpus/ejs7.POMDP": (22, "'O: 1 : 1' sums to 1.1"),
    "wild/pypomdp-Tiger-2D.POMDP": (7, "unknown keyword 'costs'"),
    "wild/reveal-corridor-easy.pomdp": (8, "unknown keyword 'atom"),
    "wild/lambda-paint.POMDP": (80, "'O: .* sums to 2"),
    "wild/mapf-p3b.pomdp": (17, "unknown keyword 'E'"),
    "wild/paynt-simple.pomdp": (24, "'T: b : goal' is missing"),
    "wild/frustration-test.pomdp": (18, "needs 2 x 2 numbers, but has 2"),
    "wild/crowdtp-test.pomdp": (5, "did you mean 'observations:'"),
    "wild/conservation-tiger-metapopT1.pomdp.gz": (57, "sums to 0.999.*--row-tolerance"),
    "wild/conservation-lesser_sand_plover_Cassandra.gz": (8048, "'O: .* is missing"),
    "wild/conservation-gouldian2ExpIS_alt.pomdpx": (10, "XML is broken.*&amp;"),
    "cases/05-zero-start.pomdp": (6, "the start sums to 0"),
    "cases/07-name-case.pomdp": (6, "'Poke' is not a declared action"),
    "cases/08-integer-names.pomdp": (7, "name or the index"),
    "cases/12-above-one.pomdp": (7, "1.5 is not a probability"),
}
ORIGINALS = {
    **{name: f"{name}.95.POMDP" for name in ("tiger", "paint", "cheese", "shuttle", "4x3")},
    "network": "network.POMDP",
    "bridge": "bridge-repair.POMDP",
    "float-reset": "floatreset.pomdp",
}


@pytest.mark.parametrize("file", REFUSALS)
def test_faulty_files_are_refused_with_line_and_cause(data, file):
    line, cause = REFUSALS[file]
    with pytest.raises(ModelError, match=f"{file}, line {line}: .*{cause}"):
        load(data / file)


def test_every_listed_refusal_is_covered(data):
    rows = csv.DictReader((data / "answers.tsv").read_text().splitlines(), delimiter="\t")
    assert {row["file"] for row in rows if row["rank"] == "refused"} <= REFUSALS.keys()


def test_a_wider_tolerance_reads_a_model_rounded_to_three_digits(data):
    assert load(data / "wild/conservation-tiger-metapopT1.pomdp.gz", row_tolerance=0.01).scaled


@pytest.mark.parametrize("name", ORIGINALS)
def test_bundled_models_have_the_benchmarks_tables(data, name):
    assert_same_tables(load(name), load(data / "corpus" / ORIGINALS[name]))


@pytest.mark.parametrize("file", ["appl-Tiger.pomdpx", "appl-Hallway.pomdpx.gz"])
def test_pomdpx_twins_have_the_same_tables(data, file):
    factored, flat = load(data / "wild" / file), load(data / "wild" / f"{file.partition('.')[0]}.pomdp")
    assert (factored.start, steps(factored)) == (flat.start, steps(flat))
    assert factored.expected_rewards == flat.expected_rewards


@pytest.mark.parametrize(
    ("file", "sizes"),
    [
        ("appl-RockSample_7_8.pomdpx.gz", (12800, 13, 100)),
        ("appl-TagAvoid.pomdpx.gz", (870, 5, 870)),
        ("conservation-gouldian4Exp_alt.pomdpx", (8, 4, 2)),
        ("julia-model.pomdpx.gz", (201, 8, 3)),
        ("rsarsop-example.pomdp.gz", (24, 24, 24)),
    ],
)
def test_pomdpx_files_flatten_to_ordinary_pomdps(data, file, sizes):
    system = load(data / "wild" / file)
    assert (len(system.states), len(system.actions), len(system.observations)) == sizes
    assert all(dynamics.is_ordinary for dynamics in system.dynamics)
