import csv
import gzip

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from exactpsr import InputError, LimitError, Log, limits
from exactpsr.formats.logs import read_log
from exactpsr.model.alphabet import Alphabet, clean_name

CLEAN = "episode,action,observation\n1,go,10\n1,stay,2\n2,go,2\n"


@pytest.fixture
def read(tmp_path):
    def read(content, **declared):
        path = tmp_path / "log.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_log(path, **declared)

    return read


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.rstrip(),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        *(CLEAN.replace(",", separator) for separator in [";", "\t", "|", " ", " , "]),
        "sep=;\nA log of each episode action and observation\n\n" + CLEAN.replace(",", ";"),
        CLEAN.replace("\n", ",,\n,,,,\n\n"),
        CLEAN.replace("2,go", "# next day\nepisode,action,observation\n2,go"),
        "# " + CLEAN,
        '"Obs","Note","Episode ID","ACTION"\n"10","a, b\nc","1","go"\n2,,1,stay\n2,,2,go\n',
        ",episode,action,observation,reward\n0,a,go,10\n1,a,stay,2,5\n2,b,go,2\n",
        "episode,action,observation\n1.0,go,1.000000e+01\n1,stay,2.0\n2.0,go,2\n",
        "episode;action;observation\n1,00;go;10,00\n1;stay;2,00\n2;go;2\n",
        CLEAN.replace("1,go", "１,go"),
        gzip.compress(CLEAN.encode()),
    ],
)
def test_spellings_of_one_log(read, content):
    log = read(content)
    assert log.alphabet == Alphabet(("go", "stay"), ("2", "10"))
    assert (log.letters.tolist(), log.lengths.tolist()) == ([1, 2, 0], [2, 1])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no line near the top names the columns"),
        ("1,go,2\n", "no line near the top names the columns"),
        ("action,observation\ngo,2\n", "line 1: .* no episode column; if the system was never reset"),
        ("episode,action,action,observation\n", "more than one column is called action"),
        ("episode,action,observation\n\n", "no steps"),
        (CLEAN + "2,go,\n", "line 5: .* has no observation"),
        (CLEAN + "2,go\n", "line 5: .* has no observation"),
        (CLEAN + ",go,2\n", "line 5: the episode is missing"),
        (CLEAN + "#N/A,go,2\n", "line 5: the episode is missing"),
        (CLEAN + "2,go,2,5\n", "line 5: the row has 4 cells"),
        (CLEAN + "1,go,2\n", "line 5: episode '1' comes back"),
        (CLEAN + "2,Go,2\n", "line 5: the actions 'go' and 'Go' look like one name"),
        (CLEAN + "2,go.,2\n", "look like one name"),
        (CLEAN + "2,go,#NAME?\n", "line 5: .* missing value"),
        (CLEAN + '2,"go,2\n3,go,2\n', "a quote"),
        (CLEAN + '2,"go,2\n3,go",2\n', "several lines"),
        (CLEAN.encode("utf-16"), "CSV UTF-8"),
        (gzip.compress(CLEAN.encode())[:-12], "cannot be read"),
    ],
)
def test_faults_are_named(read, content, message):
    with pytest.raises(InputError, match=rf"log\.csv: .*{message}"):
        read(content)


def test_a_missing_file(tmp_path):
    with pytest.raises(InputError, match="cannot be read"):
        read_log(tmp_path / "absent.csv")


def test_declared_names_fix_the_order_and_add_the_unseen(read):
    log = read(CLEAN + "2,Go,NA\n", actions=["stay", "Go", "go"], observations=["NA", "10", "2", "7"])
    assert log.alphabet.spell(tuple(log.letters)) == "go 10 stay 2 go 2 Go NA"
    assert log.letters.tolist() == [9, 2, 10, 4]
    with pytest.raises(InputError, match="line 3: 'stay' is not among the declared actions"):
        read(CLEAN, actions=["go"])


def test_a_gap_in_numbered_labels_is_noted(read):
    (note,) = read("episode,action,observation\n0,0,0\n0,1,2\n").notes
    assert "observations skip 1" in note


def test_accents_compose_and_leading_zeros_stay(read):
    log = read("episode,action,observation\n0,caf\u00e9,01\n0,cafe\u0301,1\n")
    assert log.alphabet == Alphabet(("caf\u00e9",), ("01", "1"))


def test_limits(read, monkeypatch):
    with pytest.raises(LimitError, match=r"line 1002: .* different observations"):
        read("episode,action,observation\n" + "".join(f"0,go,{n}.5\n" for n in range(2000)))
    monkeypatch.setattr(limits, "LOG_STEPS", 2)
    with pytest.raises(LimitError, match="steps"):
        read(CLEAN)


AWKWARD = ["=1+1", "-x", "+1", "@a", "-1", "'", "'a", "1.0", "1", "a", "A", "nan", "a,b", '"', "#", "action"]


@given(st.lists(st.sampled_from(AWKWARD) | st.text().map(clean_name).filter(bool), min_size=1, unique=True))
def test_names_stay_text_and_read_back(tmp_path_factory, names):
    path = tmp_path_factory.getbasetemp() / "names.csv"
    alphabet = Alphabet(tuple(names), tuple(names))
    log = Log(alphabet, np.arange(len(alphabet)), np.array([len(alphabet)]))
    log.save(path)
    with path.open(encoding="utf-8", newline="") as file:
        cells = {cell for row in csv.reader(file) for cell in row}
    assert all(cell[0] not in "=+-@" or float(cell) <= 0 for cell in cells)
    for back in (read_log(path), read_log(path, names, names)):
        assert back.alphabet.steps(tuple(back.letters)) == alphabet.steps(tuple(log.letters))
