import pytest

import exactpsr
from exactpsr.certificate import checker
from exactpsr.structure.predictive_states import PredictiveStates, automaton_of, proved_intent_outcomes


@pytest.mark.parametrize(("name", "count"), [("cheese", 16), ("t-maze", 16), ("tiger", None)])
def test_predictive_states_with_rewards(name, count):
    system = exactpsr.load(name)
    states = PredictiveStates(system, proved_intent_outcomes(system))
    moves = states.all_moves(100)
    assert (moves and len(moves)) == count
    if moves:
        assert "are the same" in checker.check(automaton_of(states, moves, with_rewards=True)[1])
