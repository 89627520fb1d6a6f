"""Names that are valid in a model, but that a careless writer or reader of files gets wrong."""

from __future__ import annotations

from dataclasses import replace

from hypothesis import strategies as st

from exactpsr.api.system import System

_AWKWARD = {
    "numbers": "1 0 2 01 -1 0.5 1e3 1/2 2nd",
    "keywords": "T O R start uniform identity reset include reward discount states null nan True",
    "another item's name, or nearly": "s0 S0 a0 A0 o0 O0",
    "separators and wildcards": "* - a:b #1 a,b a; (0,1) [0] a=b a/b a.b",
    "markup": '"a" a\' a\\b <a> a&b $a_1$ {a} 50%',
    "not ASCII": "é ü → 左",
}
# Half the items keep their plain name, which is what they shrink towards.
_NEW_NAME = st.none() | st.sampled_from(list(_AWKWARD.values())).map(str.split).flatmap(st.sampled_from)


def with_awkward_names(draw: st.DrawFn, system: System) -> System:
    """The system with some of its states, actions and observations renamed."""

    def renamed(plain: tuple[str, ...]) -> tuple[str, ...]:
        names = list(plain)
        for index in range(len(names)):
            name = draw(_NEW_NAME)
            if name is not None and name not in names:
                names[index] = name
        return tuple(names)

    return replace(
        system,
        actions=renamed(system.actions),
        observations=renamed(system.observations),
        states=renamed(system.states),
    )
