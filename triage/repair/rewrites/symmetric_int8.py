"""uint8 with a zero point of 128 is symmetric int8 in another spelling, which keeps TensorRT's INT8 kernels."""

from __future__ import annotations

import numpy as np
import onnx_ir as ir

from triage.graph import walk
from triage.repair.apply import replace_nodes
from triage.repair.rewrite import Context, Decline, Site, rewrite


@rewrite(
    "uint8-as-symmetric-int8",
    "lower",
    "stores uint8 with a zero point of 128 as symmetric int8",
    ops=["QuantizeLinear", "DequantizeLinear"],
    whole_model=True,
)
def uint8_as_symmetric_int8(context: Context, nodes: list[ir.Node]) -> None:
    readers = [node for node in walk.all_nodes(context.model) if _is_centred(node, "DequantizeLinear")]
    replace_nodes(context, readers, _signed, "uint8-as-symmetric-int8")
    if not nodes or any(node.graph is not None for node in nodes):
        raise Decline("it is not a pair of QuantizeLinear and DequantizeLinear with a uint8 zero point of 128")


def _is_centred(node: ir.Node | None, op: str) -> bool:
    if node is None or (node.domain, node.op_type) != ("", op):
        return False
    zero_point = walk.constant(walk.input_at(node, 2))
    return zero_point is not None and zero_point.dtype == np.uint8 and bool((zero_point == 128).all())


def _signed(site: Site) -> ir.Value:
    emit, stored = site.emit, site.input(0)

    def again(node: ir.Node, data: ir.Value | None) -> ir.Value:
        zeros = np.zeros_like(walk.constant(node.inputs[2]), np.int8)
        attributes = {name: value for name, value in node.attributes.items() if name != "output_dtype"}
        return emit.op(node.op_type, data, node.inputs[1], emit.const(zeros), **attributes)

    if site.attribute("output_dtype", 0):
        raise Decline("it sets its output's type")
    if (weights := walk.constant(stored)) is not None:
        return again(site.node, emit.const((weights ^ np.uint8(128)).view(np.int8)))
    writer = stored.producer()
    if writer is None or not _is_centred(writer, "QuantizeLinear"):
        raise Decline("its input does not come straight from QuantizeLinear")
    return again(site.node, again(writer, writer.inputs[0]))
