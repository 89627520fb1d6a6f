"""A memory-PSR as a picture: memories with their ranks, landmarks marked, and the possible steps."""

import cmath
from html import escape
from typing import NamedTuple

from exactpsr.model.memory import is_startup
from exactpsr.model.psr import PredictiveModel
from exactpsr.report.layout import clipped, listed

# The characters in a memory's name or in a list of steps, beyond which labels would crowd each other.
_LONGEST_LABEL = 40
# More memories on one circle could not be told apart.
_MOST_DRAWN = 40
# In pixels: the radius of a memory's disc, and that of the circle, on which each disc gets about 70.
_RADIUS, _SMALLEST_RING, _RING_PER_MEMORY = 20, 70, 11
# How far from a disc's centre its loop is pulled and its name begins, in its radii.
_REACH = 2.6
# The pixels outside the circle: beside it for the longest name, and above it for a loop and a line of text.
_SIDE_MARGIN, _TOP_MARGIN = 310, 85


class _DrawnMemory(NamedTuple):
    """A node of the picture. A start-up memory is that of a history too short to have any other."""

    name: str
    rank: int
    is_startup: bool

    @property
    def is_landmark(self) -> bool:
        return self.rank == 1 and not self.is_startup


def _graph(psr: PredictiveModel) -> tuple[list[_DrawnMemory], dict[tuple[int, int], str]]:
    """The memories, and for each pair of their positions a label with the steps from one to the other."""
    number = {memory: index for index, memory in enumerate(psr.blocks)}
    steps: dict[tuple[int, int], list[str]] = {}
    for memory in psr.blocks:
        for letter in psr.possible_letters(memory):
            edge = number[memory], number[psr.scheme.following(memory)[letter]]
            steps.setdefault(edge, []).append(psr.alphabet.show((letter,)))
    memories = [
        _DrawnMemory(psr.alphabet.show_memory(psr.scheme.name(memory)), len(block.tests), is_startup(memory))
        for memory, block in psr.blocks.items()
    ]
    return memories, {edge: listed(names, len(names), _LONGEST_LABEL) for edge, names in steps.items()}


def dot_label(*lines: str) -> str:
    """Lines of any text as one quoted label. Graphviz expands HTML entities in it, as well as escapes."""
    safe = (line.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") for line in lines)
    return '"' + "\\n".join(safe) + '"'


def memory_dot(psr: PredictiveModel) -> str:
    """The picture in the language of Graphviz. Landmarks are gold, and start-up memories dashed."""
    memories, edges = _graph(psr)
    lines = [
        "digraph memories {",
        "  rankdir=LR;",
        "  node [shape=box, style=rounded];",
        "  edge [fontsize=9];",
    ]
    for index, memory in enumerate(memories):
        label = dot_label(
            clipped(memory.name, 2 * _LONGEST_LABEL),
            "landmark, rank 1" if memory.is_landmark else f"rank {memory.rank}",
        )
        style = ', style="rounded,filled", fillcolor=gold, peripheries=2' if memory.is_landmark else ""
        style = ', style="rounded,dashed"' if memory.is_startup else style
        lines.append(f"  m{index} [label={label}{style}];")
    lines += [
        f"  m{source} -> m{target} [label={dot_label(label)}];" for (source, target), label in edges.items()
    ]
    return "\n".join([*lines, "}"])


def memory_svg(psr: PredictiveModel) -> str | None:
    """The memories on a circle, so that a notebook needs no Graphviz. None if there are too many to see.

    Points are complex numbers, in pixels from the circle's centre.
    """
    if len(psr.blocks) > _MOST_DRAWN:
        return None
    memories, edges = _graph(psr)
    ring_radius = max(_SMALLEST_RING, _RING_PER_MEMORY * len(memories))
    centres = [cmath.rect(ring_radius, cmath.tau * index / len(memories)) for index in range(len(memories))]
    width, height = 2 * (ring_radius + _SIDE_MARGIN), 2 * (ring_radius + _TOP_MARGIN)
    left, top = -width // 2, -height // 2
    legend = "Numbers are ranks. Landmarks are gold, and start-up memories dashed."
    elements = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="{left} {top} {width} {height}" font-family="sans-serif" font-size="12">',
        f'<rect x="{left}" y="{top}" width="100%" height="100%" fill="white"/>',
        '<marker id="tip" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="8" markerHeight="8" orient="auto">'
        '<path d="M0,0 L8,4 L0,8" fill="gray"/></marker>',
        *(_svg_arrow(centres[source], centres[target], label) for (source, target), label in edges.items()),
        *map(_svg_memory, memories, centres),
        _svg_text(complex(left + 8, -top - 12), "start", legend),  # just inside the lower left corner
        "</svg>",
    ]
    return "\n".join(elements)


def _svg_arrow(start: complex, end: complex, label: str) -> str:
    """An arrow between the edges of the discs with these centres, which shows its label under the pointer.

    It is a Bézier curve of four points. Between two discs it bends a little, to clear the arrow that leads
    back. From a disc to itself it loops outwards, from about 26° on one side to as much on the other.
    """
    if start == end:
        leaving, arriving = (_RADIUS * start / abs(start) * turn for turn in (0.9 + 0.44j, 0.9 - 0.44j))
        points = [start + offset for offset in (leaving, _REACH * leaving, _REACH * arriving, arriving)]
    else:
        bend = (start + end) / 2 + (end - start) * 0.08j
        first, last = (centre + _RADIUS * (bend - centre) / abs(bend - centre) for centre in (start, end))
        points = [first, bend, bend, last]
    path = f"M{_svg_point(points[0])} C{' '.join(map(_svg_point, points[1:]))}"
    look = 'fill="none" stroke="gray" marker-end="url(#tip)"'
    return f'<path d="{path}" {look}><title>{escape(label)}</title></path>'


def _svg_memory(memory: _DrawnMemory, centre: complex) -> str:
    """A disc that holds the memory's rank, and its name on the outside of the circle."""
    outwards = centre / abs(centre)
    fill, dashes = "gold" if memory.is_landmark else "white", 4 if memory.is_startup else 0
    # A name runs away from the circle, or is centred if it is straight above or below it.
    anchor = "middle" if abs(outwards.real) < 0.1 else "start" if outwards.real > 0 else "end"
    elements = [
        f'<circle transform="translate({_svg_point(centre)})" r="{_RADIUS}" stroke="black" '
        f'fill="{fill}" stroke-dasharray="{dashes}"/>',
        _svg_text(centre, "middle", str(memory.rank)),
        _svg_text(centre + _REACH * _RADIUS * outwards, anchor, clipped(memory.name, _LONGEST_LABEL)),
    ]
    return "\n".join(elements)


def _svg_text(point: complex, anchor: str, words: str) -> str:
    """Text whose "start", "middle" or "end" is at the point. Its baseline is lowered so as to centre it."""
    place = _svg_point(point + 4j)
    return f'<text transform="translate({place})" text-anchor="{anchor}">{escape(words)}</text>'


def _svg_point(point: complex) -> str:
    return f"{point.real:.1f},{point.imag:.1f}"
