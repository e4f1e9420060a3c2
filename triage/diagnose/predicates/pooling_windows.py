"""Whether rounding or dilation changes a pooling node's windows."""

from __future__ import annotations

from collections.abc import Callable

import onnx_ir as ir

from triage.diagnose.predicates import Possible, predicate
from triage.diagnose.subject import Subject
from triage.graph.walk import attribute, node_name
from triage.graph.windows import Window, windows


@predicate
def has_dilated_window(node: ir.Node, subject: Subject) -> bool:
    pairs = zip(attribute(node, "dilations", ()), attribute(node, "kernel_shape", ()), strict=False)
    return any(dilation > 1 and size > 1 for dilation, size in pairs)


@predicate
def drops_last_window(node: ir.Node, subject: Subject) -> bool | str:
    return _on_some_axis(node, lambda window, length: window.count(length) < window.rounded_up(length))


@predicate
def ceil_mode_adds_window(node: ir.Node, subject: Subject) -> bool | str:
    return _on_some_axis(node, lambda window, length: window.count(length) > window.rounded_down(length))


def _on_some_axis(node: ir.Node, differs: Callable[[Window, int], bool]) -> bool | str:
    if attribute(node, "auto_pad", "NOTSET") != "NOTSET":
        return False
    axes = windows(node)
    if any(window.length is not None and differs(window, window.length) for window in axes):
        return True
    # Only the remainder by the stride matters, so one period of lengths stands for them all.
    return any(
        window.length is None and differs(window, length) for window in axes for length in window.one_period()
    ) and Possible(f"{node_name(node)} has a dynamic size, and is wrong at some sizes only.")
