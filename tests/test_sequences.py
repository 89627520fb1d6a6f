import pytest
from hypothesis import given
from hypothesis import strategies as st

from exactpsr import ImpossibleHistoryError, InputError, SequenceError, load
from exactpsr.model.alphabet import Alphabet, clean_name
from exactpsr.model.memory import Scheme
from exactpsr.model.predictions import row_after

SOCCER = Alphabet(("R", "L"), tuple(map(str, range(1, 13))))
DOORS = Alphabet(("go", "wait"), ("left", "right", "up"))
names = st.lists(st.text("ab1,(){}|", min_size=1, max_size=3), min_size=1, max_size=4, unique=True).map(tuple)


@pytest.mark.parametrize("text", ["R1R12", "R 1 R 12", " R1  R12 ", [("R", "1"), (0, 11)]])
def test_ways_to_type_a_test(text):
    assert SOCCER.spell(SOCCER.word(text)) == "R 1 R 12"


def test_lists_and_the_empty_test():
    assert SOCCER.words("ε, R1,L2R3,") == [(), (0,), (13, 2)]
    assert SOCCER.word("") == SOCCER.word("ε") == ()


@pytest.mark.parametrize(
    ("sequence", "message"),
    [
        ("R1R13", "at character 5: expected an action"),
        ("R1R", "expected an observation .* the end"),
        ("r1", "expected an action"),
        ("R1, R2", "is a list"),
        ([("R", 12)], "index 12 is out of range"),
        (["R1"], "a step is"),
        (7, "text or"),
    ],
)
def test_bad_sequences(sequence, message):
    with pytest.raises(SequenceError, match=message):
        SOCCER.word(sequence)


def test_text_that_splits_in_two_ways_is_refused():
    alphabet = Alphabet(("a", "ab"), ("bc", "c"))
    with pytest.raises(SequenceError, match="'a bc' or as 'ab c'"):
        alphabet.word("abc")


@given(names, names, st.data())
def test_whatever_is_printed_can_be_typed_back(actions, observations, data):
    alphabet = Alphabet(actions, observations)
    word = tuple(data.draw(st.lists(st.integers(0, len(alphabet) - 1), max_size=4)))
    assert alphabet.word(alphabet.spell(word)) == word


@given(st.text("RL123 ,ε{}(start)", max_size=12))
def test_any_text_is_read_or_clearly_refused(text):
    try:
        words = SOCCER.words(text)
    except SequenceError as error:
        assert "character" in str(error)
    else:
        assert SOCCER.words(", ".join(map(SOCCER.spell, words))) == words


@pytest.mark.parametrize("name", ["0", "-1", "+2"])
def test_a_lone_observation_named_like_a_length_reads_back(name):
    alphabet = Alphabet(("a", "b"), (name,))
    scheme = Scheme(alphabet, [[(0,)]])
    assert Scheme.read(alphabet, str(scheme)).listed == scheme.listed


def test_names_with_the_signs_of_lists_and_schemes():
    alphabet = Alphabet(("|go",), ("{x", ",", "y}"))
    for listed in ([["{x"], [","], ["y}"]], [["{x", "y}"], [","]]):
        scheme = Scheme.read(alphabet, listed)
        assert Scheme.read(alphabet, str(scheme)).listed == scheme.listed
        assert scheme.find(",") == ((1,),)
    assert alphabet.read("|go , |go y})", 0, (0,), ")|") == ((0, 1, 0, 2), 12)


def test_names_hold_no_spaces_or_control_characters():
    assert clean_name(" open  left\x1b[2J") == "open_left_[2J"


@pytest.mark.parametrize("scheme", ["{left, right}, up", "up,{right,left}", [["right", "left"], "up"]])
def test_ways_to_give_a_scheme(scheme):
    assert str(Scheme.read(DOORS, scheme)) == "{left, right}, up"


@pytest.mark.parametrize(
    ("scheme", "message"),
    [
        ("left, right", "no memory to histories that end in 'up'"),
        ("left, right, go up", "end in 'wait up'"),
        ("left, right, up, left", "'left' twice"),
        ("left, right, up, go up", "both 'go up' and its end 'up'"),
        ("{left, right}, wait up, left go up, {right go up, up go up}", "do not fix the next memory"),
        ("{left, right", "never closed"),
        ("", "no memory"),
        (-1, "0 or more"),
        (1.5, "a length"),
    ],
)
def test_bad_schemes(scheme, message):
    with pytest.raises(InputError, match=message):
        Scheme.read(DOORS, scheme)


@pytest.mark.parametrize(
    ("actions", "observations", "spaced", "joined"),
    [
        ("0 1", "0 1", "a0 o1 a0 o0", "a0 o1 a0 o0"),
        ("0 1", "0 end", "a0 end a0 o0", "a0 end a0 o0"),
        ("0 1", "0 o0", "0 o0 0 0", "0 o0 0 0"),
        ("R L", "12 1", "R 1 R 12", "R1R12"),
        ("go", "A B", "B A", "BA"),
        ("step", "0 1", "1 0", "10"),
        ("0", "0 1", "o1 o0", "o1 o0"),
        ("a", "b ab", "a ab a b", "a ab a b"),
        ("listen go", "x y", "listen y listen x", "listen y listen x"),
    ],
)
def test_shown_spellings(actions, observations, spaced, joined):
    alphabet = Alphabet(tuple(actions.split()), tuple(observations.split()))
    assert (alphabet.show((1, 0)), alphabet.show((1, 0), joined=True)) == (spaced, joined)


def test_a_word_among_numbered_observations_keeps_a_memory_readable():
    alphabet = Alphabet(("0", "1"), ("0", "1", "end"))
    assert alphabet.show_memory("{0 1 end, 1 0}, (start) 0 1") == "{o0 a1 end, a1 o0}, (start) a0 o1"


SHORT_NAMES = st.lists(st.text("01ao", min_size=1, max_size=2), min_size=1, max_size=3, unique=True).map(
    tuple
)


@given(SHORT_NAMES, SHORT_NAMES, st.data())
def test_every_spelling_can_be_typed_back(actions, observations, data):
    alphabet = Alphabet(actions, observations)
    word = tuple(data.draw(st.lists(st.integers(0, len(alphabet) - 1), max_size=4)))
    for text in (alphabet.spell(word), alphabet.show(word), alphabet.show(word, joined=True)):
        assert alphabet.word(text) == word
        assert alphabet.words(f"{text}, {text}") == [word, word]


def test_numbered_observations_alone_are_never_taken_for_steps():
    alphabet = Alphabet(("0",), ("0", "1"))
    assert alphabet.word("0 1") == (1,)
    with pytest.raises(SequenceError, match="o1 o0"):
        alphabet.word("1 1")
    assert alphabet.show_memory("{1, 0 0}, (start) 0 1") == "{o1, o0}, (start) o1"


def test_long_histories_agree_with_single_steps():
    system = load("network")
    history = system.alphabet.word([(0, 0)] * 70)
    row = system.start
    for letter in history:
        row = row_after(system, row, (letter,))
    assert row_after(system, system.start, history) == row
    assert sum(system.belief([(0, 0)] * 70).values()) == 1
    with pytest.raises(ImpossibleHistoryError, match="step 41,"):
        load("float-reset").belief("float 0 " * 40 + "float 1 " + "float 0 " * 9)


def test_a_history_that_begins_in_another_models_state_is_refused():
    tiger = load("tiger")
    with pytest.raises(SequenceError, match="begins in 'attic', which is no state of tiger"):
        tiger.predict("listen tiger-left", tiger.alphabet.steps((0,), "attic"))
