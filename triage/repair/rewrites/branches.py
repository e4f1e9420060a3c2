"""If nodes whose branches differ in rank, as PyTorch exports `squeeze(dim)` on a dynamic axis."""

from __future__ import annotations

from collections.abc import Callable

import onnx
import onnx_ir as ir

from triage.graph import walk
from triage.graph.edit import clone, infer_shapes
from triage.repair.apply import replace_nodes
from triage.repair.rewrite import Context, Decline, Site, rewrite

_FURTHEST = 200  # nodes to follow a wrong rank through


@rewrite("keep-possible-branch", "mend", "keeps the only branch that can run", ops=["If"], whole_model=True)
def keep_possible_branch(context: Context, nodes: list[ir.Node]) -> None:
    _resolve(context, nodes, _possible, "keep-possible-branch")


@rewrite(
    "keep-profile-branch",
    "mend",
    "keeps the branch that the given shapes take",
    ops=["If"],
    kind="interface",
    whole_model=True,
)
def keep_profile_branch(context: Context, nodes: list[ir.Node]) -> None:
    _resolve(context, nodes, _taken_in_profile, "keep-profile-branch")


def _resolve(context: Context, nodes: list[ir.Node], decide: Callable[[Site], bool], made_by: str) -> None:
    def inline(site: Site) -> list[ir.Value]:
        body = site.attribute("then_branch" if decide(site) else "else_branch")
        for value in body.initializers.values():
            value.replace_all_uses_with(site.emit.op("Constant", value=value.const_value), replace_graph_outputs=True)
        results, inner = list(body.outputs), list(body)
        body.outputs.clear()
        body.remove(inner)
        for node in inner:  # a name is unique only within its branch
            for value in node.outputs:
                value.name = value.name and site.emit.fresh_name(node.op_type)
        site.emit.nodes += inner
        for old, new in zip(site.node.outputs, results, strict=True):
            old.shape = new.shape
        return results

    reasons = [Decline("no faulty node is an If")]
    for node in nodes:
        reasons += replace_nodes(context, [node], inline, made_by).declined
        if node.graph is None and node is not nodes[-1]:
            infer_shapes(context.model)  # the next If may read this one's result
    if all(node.graph is not None for node in nodes):
        raise reasons[-1]


def _size_test(node: ir.Node) -> tuple[ir.Value, int, int]:
    """The tensor, axis and number of a condition `shape[axis] == number`."""
    equal = _origin(node.inputs[0])
    if equal is not None and equal.op_type == "Equal":
        for size, other in (equal.inputs, reversed(equal.inputs)):
            gather, number = _origin(size), walk.constant(other)
            if gather is None or gather.op_type != "Gather" or number is None or number.size != 1:
                continue
            shape, axis = _origin(gather.inputs[0]), walk.constant(gather.inputs[1])
            whole = shape is not None and shape.op_type == "Shape" and not walk.attribute(shape, "start")
            if shape is not None and whole and "end" not in shape.attributes and axis is not None and axis.size == 1:
                assert shape.inputs[0] is not None
                return shape.inputs[0], int(axis.item()), int(number.item())
    raise Decline("its condition is not a test of one size")


def _origin(value: ir.Value | None) -> ir.Node | None:
    node = value.producer() if value is not None else None
    return _origin(node.inputs[0]) if node is not None and node.op_type in ("Cast", "Identity") else node


def _possible(site: Site) -> bool:
    if (known := walk.constant(site.input(0))) is not None:
        return bool(known.item())
    value, axis, number = _size_test(site.node)
    if value.shape is not None and isinstance(size := value.shape[axis], int) and size >= 0:
        return size == number
    then_fits, else_fits = (_fits_readers(site, site.attribute(name)) for name in ("then_branch", "else_branch"))
    if then_fits == else_fits:
        raise Decline("the model could run with either branch, depending on the input's shape")
    return then_fits


def _fits_readers(site: Site, branch: ir.Graph) -> bool:
    """False if a node that always runs after the If cannot take the shapes that this branch gives."""
    types = {old: _type(new) for old, new in zip(site.node.outputs, branch.outputs, strict=True)}
    assert site.node.graph is not None
    for node in site.node.graph:
        inputs = [value for value in node.inputs if value is not None]
        if len(types) > _FURTHEST or not any(value in types for value in inputs):
            continue
        if node.domain or any(walk.subgraphs(node)) or not onnx.defs.has(node.op_type, site.emit.opset):
            continue
        given = {value.name or "": types[value] if value in types else _type(value) for value in inputs}
        if not all(proto.tensor_type.elem_type for proto in given.values()):
            continue
        order = walk.attribute(node, "perm")
        if order and (tensor := types[inputs[0]].tensor_type).HasField("shape") and len(order) != len(tensor.shape.dim):
            return False  # ONNX's inference lets this pass
        small = {v.name or "": walk.constant(v) for v in inputs if v.dtype == ir.DataType.INT64}
        data = {name: onnx.numpy_helper.from_array(array) for name, array in small.items() if array is not None}
        schema = onnx.defs.get_schema(node.op_type, site.emit.opset)
        try:
            inferred = onnx.shape_inference.infer_node_outputs(schema, ir.to_proto(node), given, data)
        except onnx.shape_inference.InferenceError:
            return False
        except onnx.checker.ValidationError:  # which says nothing about shapes
            continue
        types.update({value: inferred[value.name] for value in node.outputs if value.name in inferred})
    return True


def _type(value: ir.Value) -> onnx.TypeProto:
    return ir.serde.serialize_value(value).type


def _taken_in_profile(site: Site) -> bool:
    value, axis, number = _size_test(site.node)
    sizes = {_size_at(site, value, axis, corner) for corner in range(3)}
    if sizes != {number} and min(sizes) <= number <= max(sizes):
        raise Decline(f"the shapes take both branches: axis {axis} of {value.name} is {min(sizes)} to {max(sizes)}")
    return sizes == {number}


def _size_at(site: Site, value: ir.Value, axis: int, corner: int) -> int:
    pinned = clone(site.model)
    for given in walk.real_inputs(pinned):
        if given.name in site.profile.shapes:
            given.shape = ir.Shape(site.profile.shapes[given.name or ""][corner])
    computed = [result for node in walk.all_nodes(pinned) for result in node.outputs]
    for result in computed:
        result.shape = None
    infer_shapes(pinned)
    return site.size(next((v for v in (*pinned.graph.inputs, *computed) if v.name == value.name), value), axis)
