"""A few nodes as a small model of their own, for tools that must not be given the whole model."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np
import onnx
import onnx_ir as ir

from triage.graph.walk import constant, subgraphs


def constant_bytes(value: ir.Value) -> int | None:
    """The size of a constant, without reading it. None for any other value."""
    producer = value.producer()
    if producer is not None and any(
        attr.is_ref() or attr.name == "sparse_value" for attr in producer.attributes.values()
    ):
        return None
    tensor = ir.convenience.get_const_tensor(value)
    return None if tensor is None else tensor.nbytes


def is_self_contained(node: ir.Node) -> bool:
    """Whether a node of ONNX's own domain means the same outside its graph or function."""
    return (
        node.domain == "" and not any(subgraphs(node)) and not any(attr.is_ref() for attr in node.attributes.values())
    )


class Extract:
    """Values get names of its own, since those of different bodies and functions may clash."""

    def __init__(self, opset: int, largest_constant: int) -> None:
        self.proto = onnx.helper.make_model(
            onnx.GraphProto(name="extract"), ir_version=10, opset_imports=[onnx.helper.make_opsetid("", opset)]
        )
        self.values: dict[str, ir.Value] = {}
        self._names: dict[ir.Value, str] = {}
        self._largest_constant = largest_constant

    def add(self, node: ir.Node) -> onnx.NodeProto:
        """Inputs that no earlier node gives become constants if they are small ones, and else graph inputs."""
        inputs = [self._input(value) if value is not None else "" for value in node.inputs]
        outputs = [self._name(value) if value.name else "" for value in node.outputs]
        attributes = [ir.serde.serialize_attribute(attr) for attr in node.attributes.values()]
        return self.proto.graph.node.add(op_type=node.op_type, input=inputs, output=outputs, attribute=attributes)

    def mark_outputs(self, values: Iterable[ir.Value]) -> None:
        self.proto.graph.output.extend(self._info(value) for value in values)

    def names(self, values: Sequence[ir.Value]) -> list[str | None]:
        return [self._names.get(value) for value in values]

    def _name(self, value: ir.Value) -> str:
        self._names[value] = name = f"value_{len(self.values)}"
        self.values[name] = value
        return name

    def _input(self, value: ir.Value) -> str:
        if value not in self._names:
            name, size = self._name(value), constant_bytes(value)
            if size is not None and size <= self._largest_constant:
                self.proto.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(constant(value)), name))
            else:
                self.proto.graph.input.append(self._info(value))
        return self._names[value]

    def _info(self, value: ir.Value) -> onnx.ValueInfoProto:
        return ir.serde.serialize_value(ir.Value(name=self._names[value], type=value.type, shape=value.shape))
