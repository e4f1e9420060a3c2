"""Changing the type of a value where it crosses the border of a graph. Each function returns the Cast that it adds."""

from __future__ import annotations

import onnx_ir as ir

from triage.graph.walk import node_name


def retype_input(graph: ir.Graph, value: ir.Value, dtype: ir.DataType) -> ir.Node:
    cast = _cast_back(value, dtype)
    if len(graph):
        graph.insert_before(graph[0], cast)
    else:
        graph.append(cast)
    return cast


def retype_output(graph: ir.Graph, index: int, dtype: ir.DataType) -> ir.Node:
    value = graph.outputs[index]
    cast = _cast(value, dtype, f"output{index}")
    graph.append(cast)
    graph.outputs[index] = result = cast.outputs[0]
    if value.graph is graph and value.producer() is not None:
        value.name, result.name = result.name, value.name
    return cast


def retype_operand(node: ir.Node, index: int, dtype: ir.DataType) -> ir.Node:
    value = node.inputs[index]
    assert value is not None
    cast = _cast(value, dtype, f"{node_name(node)}_input{index}")
    node.prepend(cast)
    node.replace_input_with(index, cast.outputs[0])
    return cast


def retype_result(value: ir.Value, dtype: ir.DataType) -> ir.Node:
    producer, cast = value.producer(), _cast_back(value, dtype)
    assert producer is not None
    producer.append(cast)
    value.name, cast.outputs[0].name = cast.outputs[0].name, value.name
    return cast


def _cast_back(value: ir.Value, dtype: ir.DataType) -> ir.Node:
    """Gives the value a new type, and its readers a Cast to the old one."""
    assert value.dtype is not None
    cast = _cast(value, value.dtype, "as")
    value.replace_all_uses_with(cast.outputs[0], replace_graph_outputs=True)
    cast.replace_input_with(0, value)
    value.type = ir.TensorType(dtype)
    return cast


def _cast(value: ir.Value, dtype: ir.DataType, label: str) -> ir.Node:
    name = f"{value.name}/{label}_{dtype.name.lower()}"
    result = ir.Value(name=name, type=ir.TensorType(dtype), shape=value.shape)
    return ir.node("Cast", [value], {"to": int(dtype)}, outputs=[result], name=f"{name}/Cast")
