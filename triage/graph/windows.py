"""The arithmetic of a pooling node's windows, one spatial axis at a time."""

from __future__ import annotations

from dataclasses import dataclass

import onnx_ir as ir

from triage.graph.walk import attribute, input_at, static_sizes

_LONGEST_PERIOD = 1024


@dataclass(frozen=True)
class Window:
    length: int | None  # of the input
    span: int  # of the kernel, with its dilation
    stride: int
    before: int
    after: int

    def rounded_down(self, length: int) -> int:
        return (length + self.before + self.after - self.span) // self.stride + 1

    def rounded_up(self, length: int) -> int:
        return self.rounded_down(length + self.stride - 1)

    def count(self, length: int) -> int:
        """How many windows ceil_mode gives: it drops a last one that starts beyond the input."""
        count = self.rounded_up(length)
        return count - ((count - 1) * self.stride >= length + self.before)

    def one_period(self) -> range:
        return range(self.span, self.span + min(self.stride, _LONGEST_PERIOD))


def windows(node: ir.Node) -> list[Window]:
    """Empty if the attributes do not agree with each other."""
    kernel = attribute(node, "kernel_shape", ())
    rank = len(kernel)
    strides, dilations = attribute(node, "strides") or [1] * rank, attribute(node, "dilations") or [1] * rank
    pads = attribute(node, "pads") or [0] * 2 * rank
    lengths = (static_sizes(input_at(node, 0)) or [None] * (rank + 2))[2:]
    if {len(strides), len(dilations), len(lengths), len(pads) / 2} != {rank} or min(strides, default=0) < 1:
        return []
    return [
        Window(lengths[axis], (kernel[axis] - 1) * dilations[axis] + 1, strides[axis], pads[axis], pads[axis + rank])
        for axis in range(rank)
    ]
