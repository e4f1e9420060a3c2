"""Simpler models with the bodies of functions and of If nodes in the main graph."""

from __future__ import annotations

from collections.abc import Iterator

import onnx_ir as ir
from onnx_ir.passes.common import InlinePass

from triage.graph.cut import cut
from triage.graph.edit import clone
from triage.graph.walk import attribute


def flattened(model: ir.Model) -> Iterator[ir.Model]:
    """Its functions inlined; then each If replaced by either branch, which need not compute the same."""
    if model.functions:
        copy = clone(model)
        InlinePass()(copy)
        copy.functions.clear()
        yield copy
    for position, node in enumerate(model.graph):
        for branch in ("then_branch", "else_branch") if node.op_type == "If" else ():
            yield _with_branch(clone(model), position, branch)


def _with_branch(model: ir.Model, position: int, branch: str) -> ir.Model:
    choice = model.graph[position]
    body: ir.Graph = attribute(choice, branch)
    results, nodes, weights = list(body.outputs), list(body), list(body.initializers.values())
    body.outputs.clear()
    body.initializers.clear()
    body.remove(nodes)
    for weight in weights:
        model.graph.register_initializer(weight)
    copies = [ir.node("Identity", [result]) for result in results]
    model.graph.insert_before(choice, [*nodes, *copies])
    for old, copy in zip(choice.outputs, copies, strict=True):
        new = copy.outputs[0]
        old.replace_all_uses_with(new, replace_graph_outputs=True)
        new.name, old.name = old.name, new.name
        new.type, new.shape = old.type, old.shape
    return cut(model, [value.name or "" for value in model.graph.outputs], {})
