import math
from fractions import Fraction

import pytest
from model_checks import assert_same_model

from exactpsr import InputError, LimitError, load, soccer
from exactpsr.algebra.sparse import ONE, combine
from exactpsr.model.predictions import column_before

# Figure 2 of the report. Its first column is what is in view at the starting heading.
TRACKS = {
    -8: [4, 5, 6, 8, 9, 10, 12, 1, 2],
    -4: [4, 5, 6, 8, 9, 11, 12, 1, 3],
    0: [4, 5, 7, 8, 9, 11, 12, 1, 3],
    4: [4, 5, 7, 8, 9, 11, 12, 2, 3],
    8: [4, 6, 7, 8, 10, 11, 12, 2, 3],
}


def turning_right(system, state, turns=9):
    row, seen = {state: ONE}, []
    for _ in range(turns):
        [(observation, row)] = system.dynamics[0].successors(row).items()
        seen.append(system.observations[observation])
    return tuple(seen)


def test_the_bundled_files_match_the_generator():
    assert_same_model(load("soccer"), soccer())
    assert_same_model(load("soccer-continuous"), soccer(headings=None))


@pytest.mark.parametrize("heading", TRACKS)
def test_figure_2(heading):
    track = TRACKS[heading]
    assert turning_right(soccer(headings=[heading]), 0) == tuple(map(str, track[1:] + track[:1]))


@pytest.mark.parametrize(
    ("test", "added", "subtracted"),
    [("R1R3", "R1 R12", "L10 L9"), ("L6L5", "L6 L5", "R8"), ("R10R12", "R10 R9 R8", "L7 L6 L5")],
)
def test_the_reports_equations_hold_in_every_state(test, added, subtracted):
    system = load("soccer")

    def outcomes(text):
        return column_before(system, system.alphabet.word(text), system.final)

    terms = [(sign, outcomes(term)) for sign, side in ((1, added), (-1, subtracted)) for term in side.split()]
    assert outcomes(test) == combine(terms) != {}


def test_the_arcs_are_exactly_the_ways_that_a_real_heading_can_behave():
    arcs, degrees = soccer(headings=None), soccer(headings=[Fraction(2 * k + 1, 2) for k in range(360)])
    tracks = [{turning_right(system, state) for state in system.start} for system in (arcs, degrees)]
    assert len(arcs.states) == len(tracks[0]) == 108
    assert tracks[0] == tracks[1]


def test_a_flag_at_the_edge_of_the_view_is_decided_exactly():
    # The corner flag's bearing, cut to 30 places: far finer than a double.
    corner = Fraction("32.927862653164136604212346638480")
    assert math.isclose(corner, math.degrees(math.atan2(68, 105)))
    views = (2 * corner, 2 * (corner + Fraction(1, 10**30)))
    assert [soccer(0, view, [0]).observations for view in views] == [("0",), ("4",)]
    assert soccer(0, 180, [0]).observations == ("1+3+5+7",)


def test_bad_arguments():
    for arguments in ({"view": 400}, {"turn": "far"}, {"headings": 3}, {"headings": []}):
        with pytest.raises(InputError):
            soccer(**arguments)
    with pytest.raises(LimitError):
        soccer(turn="0.000001")
