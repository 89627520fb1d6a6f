"""A memory-PSR as a picture: memories with their ranks, landmarks marked, and the possible steps."""

from __future__ import annotations

import cmath
from html import escape
from typing import NamedTuple

from exactpsr.model.memory import is_startup
from exactpsr.model.psr import PredictiveModel
from exactpsr.report.layout import clipped, listed

# In characters.
_LONGEST_LABEL = 40
# More memories on one circle could not be told apart.
_MOST_DRAWN = 40
# Of a memory's disc, in pixels.
_RADIUS = 20


class _DrawnMemory(NamedTuple):
    name: str
    rank: int
    is_startup: bool

    @property
    def is_landmark(self) -> bool:
        return self.rank == 1 and not self.is_startup


def _graph(psr: PredictiveModel) -> tuple[list[_DrawnMemory], dict[tuple[int, int], str]]:
    """The memories, and for each pair of their positions a label with the steps from one to the other."""
    number = {memory: index for index, memory in enumerate(psr.blocks)}
    steps: dict[tuple[int, int], list[int]] = {}
    for memory in psr.blocks:
        for letter in psr.possible_letters(memory):
            edge = number[memory], number[psr.scheme.following(memory)[letter]]
            steps.setdefault(edge, []).append(letter)
    nodes = [
        _DrawnMemory(psr.alphabet.show_memory(psr.scheme.name(m)), len(block.tests), is_startup(m))
        for m, block in psr.blocks.items()
    ]
    spelled = {edge: [psr.alphabet.show((letter,)) for letter in letters] for edge, letters in steps.items()}
    return nodes, {edge: listed(names, len(names), _LONGEST_LABEL) for edge, names in spelled.items()}


def dot_label(*lines: str) -> str:
    """Lines of any text as one quoted label. Graphviz expands HTML entities in it, as well as escapes."""
    safe = (line.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") for line in lines)
    return '"' + "\\n".join(safe) + '"'


def memory_dot(psr: PredictiveModel) -> str:
    nodes, edges = _graph(psr)
    lines = [
        "digraph memories {",
        "  rankdir=LR;",
        "  node [shape=box, style=rounded];",
        "  edge [fontsize=9];",
    ]
    for index, node in enumerate(nodes):
        label = dot_label(
            clipped(node.name, 2 * _LONGEST_LABEL),
            "landmark, rank 1" if node.is_landmark else f"rank {node.rank}",
        )
        style = ', style="rounded,filled", fillcolor=gold, peripheries=2' if node.is_landmark else ""
        style = ', style="rounded,dashed"' if node.is_startup else style
        lines.append(f"  m{index} [label={label}{style}];")
    lines += [
        f"  m{source} -> m{target} [label={dot_label(label)}];" for (source, target), label in edges.items()
    ]
    return "\n".join([*lines, "}"])


def memory_svg(psr: PredictiveModel) -> str | None:
    """The memories on a circle, so that a notebook needs no Graphviz. None if there are too many to see.

    Points are complex numbers, with 0 at the circle's centre.
    """
    if len(psr.blocks) > _MOST_DRAWN:
        return None
    nodes, edges = _graph(psr)
    ring = max(70, 11 * len(nodes))
    outward = [cmath.rect(1, cmath.tau * index / len(nodes)) for index in range(len(nodes))]
    width, height = 2 * ring + 620, 2 * ring + 170

    def at(point: complex) -> str:
        return f"{point.real:.1f},{point.imag:.1f}"

    def text(point: complex, anchor: str, words: str) -> str:
        return f'<text transform="translate({at(point + 4j)})" text-anchor="{anchor}">{escape(words)}</text>'

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="{-width // 2} {-height // 2} {width} {height}" font-family="sans-serif" font-size="12">',
        f'<rect x="{-width // 2}" y="{-height // 2}" width="100%" height="100%" fill="white"/>',
        '<marker id="tip" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="8" markerHeight="8" orient="auto">'
        '<path d="M0,0 L8,4 L0,8" fill="gray"/></marker>',
    ]
    for (source, target), label in edges.items():
        start, end = ring * outward[source], ring * outward[target]
        # Each arrow is a Bézier curve of four points: a loop outwards, or an arc that clears the way back.
        if source == target:
            first, second = (_RADIUS * outward[source] * turn for turn in (0.9 + 0.44j, 0.9 - 0.44j))
            points = [start + offset for offset in (first, 2.6 * first, 2.6 * second, second)]
        else:
            bend = (start + end) / 2 + (end - start) * 0.08j
            first, second = (p + _RADIUS * (bend - p) / abs(bend - p) for p in (start, end))
            points = [first, bend, bend, second]
        path = f"M{at(points[0])} C{' '.join(map(at, points[1:]))}"
        look = 'fill="none" stroke="gray" marker-end="url(#tip)"'
        parts.append(f'<path d="{path}" {look}><title>{escape(label)}</title></path>')
    for node, direction in zip(nodes, outward, strict=True):
        centre, caption = ring * direction, (ring + 2.6 * _RADIUS) * direction
        look = f'fill="{"gold" if node.is_landmark else "white"}" stroke-dasharray="{4 * node.is_startup}"'
        anchor = "middle" if abs(direction.real) < 0.1 else "start" if direction.real > 0 else "end"
        parts += [
            f'<circle transform="translate({at(centre)})" r="{_RADIUS}" stroke="black" {look}/>',
            text(centre, "middle", str(node.rank)),
            text(caption, anchor, clipped(node.name, _LONGEST_LABEL)),
        ]
    legend = "Numbers are ranks. Landmarks are gold, and start-up memories dashed."
    return "\n".join([*parts, text(complex(8 - width // 2, height // 2 - 12), "start", legend), "</svg>"])
