"""Laying out a few nodes as a graph that flows downward. The templates turn the boxes into SVG."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from triage.report.escape import shorten, visible
from triage.results import Change, Finding, NodeRef, TensorInfo

MOST_NODES = 18
_MOST_LOOSE_ENDS = 5
_LONGEST_LABEL = 34
_CHARACTER, _LINE, _PADDING = 6.7, 15, 9
_ACROSS, _DOWN, _MARGIN = 14, 24, 4


@dataclass(eq=False)
class Box:
    kind: str  # node, faulty, added, tensor, or bend: a point that leads a long edge past a row
    lines: list[str]
    above: list[Box] = field(default_factory=list)
    row: int = 0
    x: float = 0  # the middle
    y: float = 0  # the top
    height: float = 0

    @property
    def labels(self) -> list[str]:
        return [shorten(visible(line), _LONGEST_LABEL) for line in self.lines]

    @property
    def width(self) -> float:
        return max(map(len, self.labels), default=0) * _CHARACTER + (2.6 * _PADDING if self.lines else 0)


@dataclass
class Drawing:
    boxes: list[Box]
    edges: list[tuple[str, bool]]  # an SVG path, and whether it ends in an arrow
    width: float
    height: float
    left_out: int


def around(finding: Finding) -> Drawing | None:
    if not finding.nodes or not (finding.nodes[0].inputs or finding.nodes[0].outputs):
        return None
    focus = finding.nodes[0]
    nodes = [focus if _identity(node) == _identity(focus) else node for node in finding.neighbours]
    return _draw(nodes if focus in nodes else [focus], {_identity(focus): "faulty"}, focus)


def before(change: Change) -> Drawing | None:
    return _draw(change.nodes[:1], {_identity(change.nodes[0]): "faulty"}, change.nodes[0]) if change.nodes else None


def after(change: Change) -> Drawing | None:
    nodes = [node for node in change.replacement if node.op != "Constant"] or change.replacement
    if not nodes or not change.nodes:
        return None
    return _draw(nodes, dict.fromkeys(map(_identity, nodes), "added"), change.nodes[0], only_used=True)


def _identity(node: NodeRef) -> str:
    return node.outputs[0].name if node.outputs else node.name


def _draw(nodes: Sequence[NodeRef], kinds: dict[str, str], focus: NodeRef, only_used: bool = False) -> Drawing:
    """Besides the nodes, it shows those tensors of `focus` whose other end is not among them."""
    shown = nodes[:MOST_NODES]
    boxes = [Box(kinds.get(_identity(node), "node"), [node.op, node.name, *_types(node.outputs)]) for node in shown]
    producers = {tensor.name: box for node, box in zip(shown, boxes, strict=True) for tensor in node.outputs}
    consumed = {tensor.name for node in shown for tensor in node.inputs}
    sources = [each for each in focus.inputs if each.name not in producers and (each.name in consumed or not only_used)]
    sinks = [each for each in focus.outputs if each.name in producers and each.name not in consumed]
    loose = {each.name: Box("tensor", [each.name, *_types([each])]) for each in sources[:_MOST_LOOSE_ENDS]}
    for node, box in zip(shown, boxes, strict=True):
        feeding = (producers.get(tensor.name) or loose.get(tensor.name) for tensor in node.inputs)
        box.above = [other for other in dict.fromkeys(feeding) if other and other is not box]
    ends = [Box("tensor", [each.name, *_types([each])], [producers[each.name]]) for each in sinks[:_MOST_LOOSE_ENDS]]
    return _place(_rows([*boxes, *loose.values(), *ends]), len(nodes) - len(shown))


def _types(tensors: Sequence[TensorInfo]) -> list[str]:
    known = [tensor.type_text for tensor in tensors if tensor.dtype or tensor.shape is not None]
    return known if len(known) <= 2 else [known[0], f"and {len(known) - 1} more outputs"]


def _rows(boxes: list[Box]) -> list[list[Box]]:
    """Each box lies below all that feed it, and a box that nothing feeds lies just above its first reader."""
    for _ in boxes:  # a fixed number of rounds, since a saved report could hold a cycle
        for box in boxes:
            box.row = min(max((other.row + 1 for other in box.above), default=0), len(boxes))
    for box in boxes:
        box.above = [other for other in box.above if other.row < box.row]
    for box in boxes:
        if not box.above:
            box.row = min((other.row - 1 for other in boxes if box in other.above), default=0)
    rows: list[list[Box]] = [[] for _ in range(max(box.row for box in boxes) + 1)]
    bends: dict[tuple[Box, int], Box] = {}
    for box in boxes:
        rows[box.row].append(box)
        for index, start in enumerate(list(box.above)):
            for row in range(start.row + 1, box.row):
                if (start, row) not in bends:
                    bends[start, row] = Box("bend", [], [box.above[index]], row)
                    rows[row].append(bends[start, row])
                box.above[index] = bends[start, row]
    return [row for row in rows if row]


def _place(rows: list[list[Box]], left_out: int) -> Drawing:
    top: float = _MARGIN
    for row in rows:
        height = max(len(box.lines) for box in row) * _LINE + 1.4 * _PADDING
        for box in row:
            box.height = len(box.lines) * _LINE + 1.4 * _PADDING if box.lines else height
            box.y = top + (height - box.height) / 2
        top += height + _DOWN
    _spread(rows[0], {})
    for _ in range(2):
        for row in rows[1:]:
            _spread(row, {box: _mean(other.x for other in box.above) for box in row if box.above})
        for lower, row in pairwise(reversed(rows)):
            # The small step keeps a node's inputs in their order.
            pulls = {
                box: [other.x + other.above.index(box) / 100 for other in lower if box in other.above] for box in row
            }
            _spread(row, {box: _mean(places) for box, places in pulls.items() if places})
    boxes = [box for row in rows for box in row]
    shift = _MARGIN - min(box.x - box.width / 2 for box in boxes)
    for box in boxes:
        box.x += shift
    width = max(box.x + box.width / 2 for box in boxes) + _MARGIN
    edges = [_edge(start, box) for box in boxes for start in box.above]
    return Drawing([box for box in boxes if box.lines], edges, width, top - _DOWN + _MARGIN, left_out)


def _spread(row: list[Box], wanted: dict[Box, float]) -> None:
    """Side by side, in the order of where they want to be, and centred there."""
    middle = _mean(wanted.values())
    row.sort(key=lambda box: wanted.get(box, box.x))
    left = middle - (sum(box.width + _ACROSS for box in row) - _ACROSS) / 2
    for box in row:
        box.x = left + box.width / 2
        left += box.width + _ACROSS


def _mean(values: Iterable[float]) -> float:
    listed = list(values)
    return sum(listed) / len(listed) if listed else 0


def _edge(start: Box, end: Box) -> tuple[str, bool]:
    slot = sorted(end.above, key=lambda box: box.x).index(start) + 1
    x = end.x + end.width * (slot / (len(end.above) + 1) - 0.5)
    low, tip = start.y + start.height, end.y - 6 * bool(end.lines)
    middle = tip - _DOWN / 2
    curve = f"M{start.x:.0f} {low:.0f}C{start.x:.0f} {middle + 4:.0f} {x:.0f} {middle - 4:.0f} {x:.0f} {tip - 1:.0f}"
    return f"{curve}V{tip if end.lines else end.y + end.height:.0f}", bool(end.lines)
