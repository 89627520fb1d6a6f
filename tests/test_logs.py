import csv
import gzip
import tracemalloc
from collections import namedtuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import exactpsr
from exactpsr import InputError, LimitError, Log, limits
from exactpsr.model.alphabet import Alphabet, clean_name

CLEAN = "episode,action,observation\n1,go,10\n1,stay,2\n2,go,2\n"


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "log.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return Log.load(path, **options)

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
        CLEAN.replace("\n", "\n-,---,-\n", 1),
        '"Obs","Note","Episode ID","ACTION"\n"10","a, b\nc","1","go"\n2,,1,stay\n2,,2,go\n',
        ",episode,action,observation,reward\n0,a,go,10\n1,a,stay,2,5\n2,b,go,2\n",
        "episode,action,observation\n1.0,go,1.000000e+01\n1,stay,2.0\n2.0,go,2\n",
        "episode;action;observation\n1,00;go;10,00\n1;stay;2,00\n2;go;2\n",
        CLEAN.replace("1,go", "１,go"),
        gzip.compress(CLEAN.encode(), mtime=0),
        "Observations\n\n" + CLEAN,
        "episode,obs,action,next_obs\n1,new,go,10\n1,10,stay,2\n2,new,go,2\n",
        "episode,obs,action,next_obs\n1,,go,10\n1,10,stay,2\n2,NaN,go,2\n",
        "ep,Observation',act,Observation\n1,10,go,2\n1,2,stay,10\n2,2,go,2\n",
        "episode,obs_t,action_t,obs_t+1\n1,2,go,10\n1,10,stay,2\n2,2,go,2\n",
        "episode,prev_obs,action\n1,2,go\n1,10,stay\n1,2,go\n2,2,go\n2,2,stay\n",
        "episode,step,action,observation\n2,1,go,2\n1,10,stay,2\n1,9,go,10\n",
        "t,episode,action,observation\n0,1,go,10\n0,2,go,2\n1,1,stay,2\n",
        "timestep,action,observation\n0,go,10\n1,stay,2\n0,go,2\n",
        "action,observation,terminated,truncated\ngo,10,False,0\nstay,2,False,1\ngo,2,True,0\n",
        "episode,action,obs,nxt_obs\n1,go,2,10\n1,stay,10,2\n2,go,2,2\n",
        "episode,t,step,action,obs\n1,.7,1,stay,2\n1,.2,0,go,10\n2,.1,0,go,2\n",
        "episode,action,observation\n1,,new\n1,go,10\n1,stay,2\n2,NaN,new\n2,go,2\n",
        "episode,prev_obs,action\n1,2,go\n1,10,stay\n1,2,\n2,2,go\n2,2,\n",
        "episode,action,obs,done\n7,go,10,0\n7,stay,2,1\n7,go,2,0\n",
        "episode,t,action,obs,done\n7,0,go,10,\n7,1,stay,2,1\n7,0,go,2,\n",
        "episode,t,action,obs,done\n7,2,go,2,0\n7,0,go,10,0\n7,1,stay,2,1\n",
        "episode,action,obs,done\n1,,new,\n1,go,10,0\n1,stay,2,1\n2,,new,\n2,go,2,1\n",
        "episode,prev_obs,action,done\n1,2,go,0\n1,10,stay,1\n1,2,,1\n2,2,go,1\n2,2,,\n",
        *(f"{name},action,obs\n0,go,10\n1,go,2\n0,stay,2\n" for name in ["env_id", "Env Index", "worker"]),
        "env,episode,action,obs\n0,0,go,10\n1,0,go,2\n0,0,stay,2\n",
        "worker_id,env_idx,t,action,obs\n0,0,0,go,10\n0,1,0,go,2\n0,0,1,stay,2\n",
        "env_id,action,obs,done\n0,go,10,0\n1,go,2,1\n0,stay,2,1\n",
        "env_id,episode,action,obs\nMaze-v0,1,go,10\nMaze-v0,1,stay,2\nMaze-v0,2,go,2\n",
        *(
            f"{header}\n0,go,0,10\n10,stay,1,2\n0,go,0,2\n"
            for header in [
                "s,a,r,sp",
                "s,a,r,s'",
                "state,action,reward,next_state",
                "o,a,r,o2",
                "obs,act,r,new_obs",
            ]
        ),
        "episode,s,a,o,sp\n1,x,go,10,y\n1,y,stay,2,z\n2,x,go,2,y\n",
        "episode,action,observation,time\n1,go,10,9:00\n1,stay,2,9:01\n2,go,2,9:05\n",
    ],
)
def test_spellings_of_one_log(read, content):
    log = read(content)
    assert log.alphabet == Alphabet(("go", "stay"), ("2", "10"))
    assert (log.letters.tolist(), log.lengths.tolist()) == ([1, 2, 0], [2, 1])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "the file is empty"),
        ("1,go,2\n", "the columns are '1', 'go', '2'.*--sequences"),
        ("Title\nwho;choice;result\n1;L;win\n", "line 2: .* the columns are 'who', 'choice', 'result'"),
        ("subject,action,observation\n1,go,2\n", "no column is called episode, .* 'subject'"),
        ("episode,choice,observation\n1,go,2\n", "no column is called action, .* 'choice'"),
        ("episode,obs,action,reward\n1,2,go,0\n", "before its row's action or after it"),
        ("episode,obs,action,obs2\n1,2,go,0\n", "before its row's action or after it"),
        ("episode,action,obs,obs2\n1,go,2,0\n", "or after it: there is also 'obs2'"),
        ("episode,action,obs,prev_action\n1,go,2,go\n", "or after it: there is also 'prev_action'"),
        ("episode,action,obs\n1,go,2\n1,,2\n", "or after it: each episode's last row has no action"),
        ("episode,action,obs\n1,,2\n1,go,2\n2,go,2\n", "line 2: the row has no action"),
        ("episode,action,obs\n1,,2\n1,,2\n1,go,2\n", "line 3: the row has no action"),
        ("episode,tick,action,obs\n1,7,go,a\n1,2,go,b\n", "line 3: 'tick' goes back"),
        ("episode,action,next_obs,new_obs\n1,go,2,2\n", "more than one column is called next_observation"),
        ("episode,obs,action,next_obs\n1,a,go,b\n1,a,go,b\n", "line 3: 'obs' is not the last step's"),
        ("episode,t,action,obs\n1,0,go,a\n1,0,go,b\n", "line 3: an earlier row .* the same 't'"),
        (
            "episode,t,action,obs\n1,0,go,a\n1,1,go,b\n1,3,go,b\n",
            "line 4: the step before this one is missing",
        ),
        ("episode,t,action,obs\n1,0,go,a\n1,x,go,b\n", "line 3: 't' is not a number"),
        ("episode,time,action,obs\n1,0.7,go,a\n1,0.2,go,b\n", "line 3: 'time' goes back"),
        ("t,obs\n0,a\n2,b\n1,b\n0,a\n", "line 4: 't' is out of order"),
        ("episode,action,obs,done\n1,go,a,1\n1,go,a,1\n2,go,a,1\n2,go,a,1\n", "line 2: .* it stays true"),
        ("episode,action,obs,done\n1,go,a,1\n1,go,a,0\n2,go,a,1\n2,go,a,0\n", "on their first rows"),
        ("s,a,sp\n" + "0,go,1\n2,go,3\n1,go,0\n3,go,2\n" * 10, "line 3: .* as in shuffled rows"),
        ("action,obs,done\ngo,a,maybe\n", "line 2: 'done' must be true or false"),
        ("2 2\n2 0 1\n3 0 1\n", "line 3: .* should begin with its length, 2"),
        ("3 2\n2 0 1\n", "promises 3 sequences, but there are 1"),
        ("1 2\n3 0 1 2\n", "promises 2 symbols, but there are 3"),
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
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "gzip data is damaged"),
    ],
)
def test_faults_are_named(read, content, message):
    with pytest.raises(InputError, match=rf"log\.csv: .*{message}"):
        read(content)


def test_a_missing_file(tmp_path):
    with pytest.raises(InputError, match="cannot be read"):
        Log.load(tmp_path / "absent.csv")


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
    for back in (Log.load(path), Log.load(path, actions=names, observations=names)):
        assert back.alphabet.steps(tuple(back.letters)) == alphabet.steps(tuple(log.letters))


@pytest.mark.parametrize(
    ("name", "marked"),
    [
        (name, True)
        for name in ["007", "1/2", "1e5", "1.50", "3-4", "12:30", "5%", "1,5", "MAR1", "true", "9" * 12]
    ]
    + [(name, False) for name in ["0", "7", "-3", "0.25", "s1", "e5", "4x3", "tiger-left", "may"]],
)
def test_what_a_spreadsheet_would_respell_gets_an_apostrophe(tmp_path, name, marked):
    Log(Alphabet(("go",), (name,)), np.array([0]), np.array([1])).save(tmp_path / "log.csv")
    _, row = csv.reader((tmp_path / "log.csv").read_text().splitlines())
    assert row[2] == "'" * marked + name


def test_one_long_episode_name_does_not_lengthen_the_others(read):
    rows = "".join(f"{episode},1,a\n{episode},0,b\n" for episode in [*range(2000), "x" * 10**5])
    tracemalloc.start()
    lengths = read("episode,step,obs\n" + rows).lengths
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (lengths.tolist(), peak < 10**8) == ([2] * 2001, True)


def test_a_long_cell_is_not_called_a_quote(read):
    with pytest.raises(LimitError, match="line 5: a cell is longer than the limit of 131,072"):
        read(CLEAN + "2,go," + "x" * 2_000_000 + "\n")
    with pytest.raises(InputError, match="line 5: a quote"):
        read(CLEAN + '2,"go,2\n' + "2,go,2\n" * 30_000)


def test_observations_recorded_before_their_actions_are_noticed(read):
    switches = np.random.default_rng(0).choice(["off", "on"], 200)
    lamps = ["dark", *np.where(switches == "on", "lit", "dark")]
    early, late = (
        "obs,action\n" + "".join(f"{o},{a}\n" for o, a in zip(seen, switches, strict=False))
        for seen in (lamps, lamps[1:])
    )
    with pytest.raises(InputError, match="cannot be told whether 'obs' was seen before"):
        read(early)
    for log in (read(late), read(early, columns="previous_observation=obs")):
        assert (log.actions == log.observations).all()
    assert read(early, columns="observation=obs").counts.all()


def test_chosen_columns(read):
    table = "who\tmy choice\tstep\tresult\n1\tL\t5\twin\n1\tR\t5\tlose\n"
    log = read(table, columns="episode=who, action=My Choice,observation=result,step=")
    assert log.alphabet.spell(tuple(log.letters)) == "L win R lose"
    assert "'my choice'" in read(table, columns={"observation": "result", "step": None}).notes[0]
    for columns, message in [
        ("observation=outcome", "no column is called 'outcome'; the columns are 'who', 'my choice'"),
        ("observation=who,action=who", "one column two roles"),
        ("observation=who,observation=result", "one role twice"),
        ("reward=result", "the roles are episode, action"),
        ("result", "are named as in"),
    ]:
        with pytest.raises(InputError, match=message):
            read(table, columns=columns)


def test_sequences_and_their_ends(read):
    counted = "3 3\r\n2 0 1\r\n0 \r\n1 1\r\n"
    log = read(counted, end_symbol="end")
    assert log.alphabet == Alphabet(("step",), ("0", "1", "2", "end"))
    assert (log.letters.tolist(), log.lengths.tolist()) == ([0, 1, 3, 3, 1, 3], [3, 1, 2])
    assert "1 empty episodes" in read(counted).notes[0]
    with pytest.raises(InputError, match="a name that the log does not use"):
        read(counted, end_symbol="1")
    with pytest.raises(InputError, match="one action"):
        read(CLEAN, end_symbol="end")


@pytest.mark.parametrize(
    "content",
    [
        "['x', 'y', 'x']\n['y']\n",
        '["x","y","x"],\n["y"]\n',
        "('x', 'y', 'x')\n('y',)\n",
        "['x' 'y' 'x']\n['y']\n",
        "[x, y, x]\n[y]\n",
        "\"['x', 'y', 'x']\"\n['y']\n",
        "[np.str_('x'), np.str_('y'), np.str_('x')]\n[np.str_('y')]\n",
        "x, y, x\ny\n",
    ],
)
def test_sequences_printed_as_lists(read, content):
    expected = contents(Log.load([["x", "y", "x"], ["y"]]))
    assert contents(read(content, sequences=True)) == expected
    assert contents(Log.load(content.splitlines(), sequences=True)) == expected


@pytest.mark.parametrize("line", ["( a )", "[ ] [ ]", "(0,1) (1,1)", "[CLS] a [SEP]"])
def test_brackets_can_be_symbols(read, line):
    assert set(read(line, sequences=True).alphabet.observations) == set(line.split())


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b\nb,a\n", "one word"),
        ("01\n110\n", "one word"),
        ("sequence\n['x', 'y']\n", "piece of a list"),
        ("[[0, 1], [2]]\n", "piece of a list"),
        ("[0 1 2\n 3]\n", "piece of a list"),
        ("[0 1 ... 2]\n", "not a whole, flat list"),
    ],
)
def test_sequences_without_spaces_are_not_taken_for_symbols(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content, sequences=True)


def test_lengths_are_not_taken_for_symbols(read):
    assert contents(read("2 2\n2 0 1\n1 1\n", sequences=True)) == contents(Log.load([[0, 1], [1]]))


def test_items_that_are_sequences():
    assert Log.load(np.array([[0, 1], [1, -1]]), sequences=True).lengths.tolist() == [2, 1]
    assert Log.load(["a b a", "b"], sequences=True).lengths.tolist() == [3, 1]
    assert Log.load([[0, 1, 0]] * 20 + [[1, 0, 1]] * 20).lengths.tolist() == [3] * 40
    assert "split it into symbols" in Log.load([f"{number:b}" for number in range(20)]).notes[0]


def test_columns_by_position(read):
    rows, columns = [(0, 0, 1), (0, 1, 2), (1, 1, 0)], "episode=0,action=1,observation=2"
    text = "".join(";".join(map(str, row)) + "\n" for row in rows)
    step = namedtuple("step", "episode action obs")
    forms = [read(text, columns=columns), read("0;1;2\n" + text, columns=columns)]
    forms += [Log.load(rows, columns=columns), Log.load(map(step._make, rows))]
    assert list(map(contents, forms)) == [contents(Log.load([[(0, 1), (1, 2)], [(1, 0)]]))] * 4


def test_several_columns_in_one_role(read):
    table = "user,skill,hint,right,fast\n1,add,no,0,0\n1,sub,yes,0,1\n1,add,no,1,1.0\n2,add,no,1,1\n"
    log = read(table, columns="episode=user+skill,action=hint,observation=right + fast")
    assert log.lengths.tolist() == [2, 1, 1]
    assert log.alphabet.spell(tuple(log.letters)) == "no (0,0) no (1,1) yes (0,1) no (1,1)"
    by_position = {"episode": [0, 1], "action": 2, "observation": "3+4"}
    assert contents(read(table.partition("\n")[2], columns=by_position)) == contents(log)
    assert len(read("a,obs_t+1\ngo,x\n", columns="action=a,observation=obs_t+1")) == 1
    with pytest.raises(InputError, match="cannot be several"):
        read(table, columns="step=user+skill,observation=right")
    with pytest.raises(InputError, match="different cells make the same observation"):
        read("x;y\na,b;c\na;b,c\n", columns="observation=x+y")


@pytest.mark.parametrize(
    ("content", "columns", "lengths"),
    [
        ("episode,obs\n1,a\n2,a\n1,a\n", "environment=episode", [2, 1]),
        ("run,episode,act,obs\n1,1,0,a\n1,2,0,a\n2,1,0,a\n", "episode=run+episode", [1, 1, 1]),
        ("episode,obs,done\n1,a,1\n1,a,1\n2,a,1\n2,a,1\n", "done=", [2, 2]),
        ("episode,obs,done\n1,a,1\n1,a,1\n2,a,1\n2,a,1\n", "done=done", [1, 1, 1, 1]),
        ("episode,obs,next_obs\n1,a,b\n1,a,b\n", "episode=", [1, 1]),
        ("s,a,sp\n" + "0,go,1\n" * 30, "episode=", [1] * 30),
    ],
)
def test_the_advice_on_unclear_episodes_works(read, content, columns, lengths):
    with pytest.raises(InputError, match=f"--columns {columns.partition('=')[0]}="):
        read(content)
    assert read(content, columns=columns).lengths.tolist() == lengths


def vector_loop(mode):
    """The rows that a plain loop over a vector environment writes, and the episodes that really ran."""
    import gymnasium

    episodes = []

    class Recorded(gymnasium.Wrapper):
        def reset(self, **options):
            episodes.append(steps := [])
            self.steps = steps
            return super().reset(**options)

        def step(self, action):
            outcome = super().step(action)
            self.steps.append((str(action), str(outcome[0])))
            return outcome

    makers = [lambda: Recorded(gymnasium.make("FrozenLake-v1", max_episode_steps=9))] * 4
    envs = gymnasium.vector.SyncVectorEnv(makers)
    seen, _ = envs.reset(seed=0)
    envs.action_space.seed(0)
    rows, ended, counters = [], np.zeros(4, bool), np.zeros(4, int)
    for _ in range(300):
        actions = envs.action_space.sample()
        after, rewards, terminated, truncated, _ = envs.step(actions)
        step = zip(range(4), counters, seen, actions, rewards, after, terminated, truncated, strict=True)
        rows += [row for row in step if mode == "all rows" or not ended[row[0]]]
        seen, ended = after, terminated | truncated
        counters += ended
    headings = ["env_id", "episode", "obs", "action", "reward", "next_obs", "terminated", "truncated"]
    return dict(zip(headings, zip(*rows, strict=True), strict=True)), sorted(filter(None, episodes))


def episodes_of(log):
    return sorted(list(log.alphabet.steps(tuple(part))) for part in np.split(log.letters, log.starts[1:]))


@pytest.mark.parametrize("mode", ["all rows", "no resets"])
@pytest.mark.parametrize("left_out", [[], ["episode"], ["episode", "reward"]])
def test_a_vector_environment_gives_the_episodes_that_ran(mode, left_out):
    table, episodes = vector_loop(mode)
    table = {heading: column for heading, column in table.items() if heading not in left_out}
    assert episodes_of(Log.load(table)) == episodes


def test_an_observation_that_is_carried_over_the_end_is_no_reset():
    seen = ["none", *np.random.default_rng(0).choice(["a", "b"], 300)]
    table = {
        "env": [0] * 300,
        "obs": seen[:-1],
        "act": [0] * 300,
        "next_obs": seen[1:],
        "done": [0, 0, 1] * 100,
    }
    assert Log.load(table).lengths.tolist() == [3] * 100


def test_rows_that_may_be_resets_are_asked_about():
    """Each row after `done` looks like a reset, but also like the very first row, which is a step."""
    seen = ["s", *["s", "s", "s", "b"] * 15]
    table = {"obs": seen[:-1], "act": [0] * 60, "next_obs": seen[1:], "done": [0, 1] * 30}
    log = Log.load(table)
    assert log.lengths.tolist() == [2] * 30
    assert "may be the reset of a vector environment" in log.notes[0]
    table["env"] = [0] * 60
    with pytest.raises(InputError, match="--columns autoreset='done' if it is"):
        Log.load(table)
    assert Log.load(table, columns="autoreset=").lengths.tolist() == [2] * 30
    assert Log.load(table, columns="autoreset=done").lengths.tolist() == [2] + [1] * 29


def test_resets_that_a_table_cannot_show_can_be_declared():
    table, episodes = vector_loop("all rows")
    columns = "autoreset=terminated+truncated,"
    assert episodes_of(Log.load(table, columns=columns + "observation=next_obs")) == episodes
    ended = episodes_of(Log.load(table, columns=columns + "previous_observation=obs"))
    # Only the episodes that were still running lose their last step.
    assert len([steps for steps in episodes if steps not in ended]) <= 4


def test_observations_may_begin_with_that_of_the_reset():
    log = Log.load(([["go", "go"], ["go"]], [["x", "a", "b"], ["y", "a"]]))
    assert contents(log) == contents(Log.load([[("go", "a"), ("go", "b")], [("go", "a")]]))
    assert log.first_observations.tolist() == ["x", "y"]


def test_sorted_headings_do_not_hide_that_observations_came_first(read):
    actions = np.random.default_rng(0).integers(0, 2, 300)
    rows = "".join(f"{action},{seen},0\n" for action, seen in zip(actions, np.roll(actions, 1), strict=True))
    with pytest.raises(InputError, match="depends more on the action of the row above"):
        read("actions,observations,rewards\n" + rows)


def contents(log):
    return log.alphabet, log.letters.tolist(), log.lengths.tolist()


def padded(episodes):
    longest = max(3, *map(len, episodes))
    return np.array([episode + [-1] * (longest - len(episode)) for episode in episodes])


STEPS = st.tuples(st.integers(0, 2), st.integers(0, 11))


@given(st.lists(st.lists(STEPS, min_size=1, max_size=5), min_size=1, max_size=12), st.randoms())
def test_every_form_of_a_log_is_the_same_log(tmp_path_factory, episodes, random):
    path = tmp_path_factory.getbasetemp() / "forms.csv"
    log = Log.load(episodes)
    assert log.alphabet.steps(tuple(log.letters)) == tuple((str(a), str(o)) for e in episodes for a, o in e)
    actions, observations = ([[step[part] for step in episode] for episode in episodes] for part in (0, 1))
    rows = [(e, t, *step) for e, episode in enumerate(episodes) for t, step in enumerate(episode)]
    if len(rows) > len(episodes):
        # Episodes keep the file's order unless some step is out of place.
        random.shuffle(rows)
        rows.sort(key=lambda row: row[1] == 0)
    headings = ["episode", "t", "action", "observation"]
    path.write_text("\n".join(",".join(map(str, row)) for row in [headings, *rows]))
    forms = [
        path,
        (actions, observations),
        (padded(actions), padded(observations).astype(np.float32)),
        (log.actions, log.observations),
        [np.array(episode) for episode in episodes],
        dict(zip(headings, np.transpose(rows), strict=True)),
        [dict(zip(headings, row, strict=True)) for row in rows],
        np.rec.fromrecords(rows, names=headings),
    ]
    assert [contents(Log.load(form)) for form in forms] == [contents(log)] * len(forms)
    assert contents(Log.load(np.array(rows), columns="episode=0,step=1,action=2,observation=3")) == contents(
        log
    )

    log, lengths = Log.load(observations), list(map(len, observations))
    path.write_text("\n".join(" ".join(map(str, episode)) for episode in observations))
    forms = [padded(observations), (np.concatenate(observations)[:, None], lengths), log.observations]
    assert [contents(Log.load(form)) for form in forms] == [contents(log)] * len(forms)
    assert max(lengths) == 1 or contents(Log.load(path, sequences=True)) == contents(log)


def test_a_data_frame_gives_the_same_model_as_its_file(tmp_path):
    pandas = pytest.importorskip("pandas")
    exactpsr.simulate("tiger", 600).save(tmp_path / "log.csv")
    frame = pandas.read_csv(tmp_path / "log.csv")
    forms = [tmp_path / "log.csv", frame, frame.astype("category").set_index("episode")]
    first, *others = (exactpsr.learn(form).model.operators for form in forms)
    assert all(np.array_equal(first, other) for other in others)
    frame.loc[7, "action"] = None
    with pytest.raises(InputError, match=r"row 7: .*missing value"):
        Log.load(frame)


def test_integers_are_positions_among_declared_names():
    log = Log.load(([1, 0], [0, 0]), actions=["go", "stay"], observations=["1", "0"])
    assert log.alphabet.spell(tuple(log.letters)) == "stay 0 go 0"


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (3, "a log is a path"),
        ([], "no steps"),
        ([[], []], "no steps"),
        ({1, 2}, "a sequence of steps or episodes is needed"),
        ([[0, 1], [0, None]], "episode 1, step 1: the observation is missing"),
        ([[0, 1], [0, [1, 2]]], "episode 1, step 1: .* not one name or number"),
        ([[(0, 1), (0, 1, 2)]], "episode 0, step 1: .* not a pair"),
        (np.zeros((5, 2)), "could be steps or episodes"),
        (np.arange(90).reshape(30, 3) // 9, "could be steps or episodes"),
        ([[step // 3, 0, step % 2] for step in range(30)], "could be steps or episodes"),
        ([(0, "go", "a"), (0, "go", "b")], "could be steps or episodes"),
        (([[0, 1], [0]], [[0], [0]]), "of one shape"),
        ((np.zeros((5, 1)), [2, 2]), "whose sum is 4"),
        ({"action": [0], "obs": [0, 1]}, "differ in length"),
        ({"obs": [0, [1]]}, "row 1, column 'obs'"),
    ],
)
def test_faults_in_objects_are_named(source, message):
    with pytest.raises(InputError, match=message):
        Log.load(source)


@pytest.mark.parametrize(
    ("name", "columns", "test"),
    [
        ("next-observation-column.csv", None, "on lit"),
        ("steps-out-of-order.csv", None, "go a"),
        ("own-column-names.tsv", "episode=subject,action=choice,observation=outcome", "L win"),
        ("no-action-column.csv", None, "step a step b"),
        ("one-sequence-a-line.txt", None, "step 0 step 1"),
    ],
)
def test_real_logs(data, name, columns, test):
    assert exactpsr.learn(data / "faults" / name, columns=columns).model.predict(test) > 0.98


def test_real_logs_with_unusual_episodes(data):
    assert Log.load(data / "faults/restarts.csv").lengths.tolist() == [2, 2]
    columns = "episode=user+skill,action=hint,observation=correct"
    assert Log.load(data / "faults/two-column-episode.csv", columns=columns).lengths.tolist() == [2, 2, 1]
