"""What kind of fault a wrong answer is: a wrong operator, FP16 overflow, or rounding that adds up."""

from __future__ import annotations

import time

import onnx_ir as ir

from triage.diagnose.predict import predict
from triage.graph.describe import describe, find_nodes, neighbourhood
from triage.graph.walk import ancestors, node_name
from triage.inputs.feeds import shapes_of
from triage.isolate.first_wrong import Bisection
from triage.isolate.fp16_range import find_overflow, overflow_finding
from triage.pipeline.attempt import Attempt
from triage.pipeline.compare import side_by_side
from triage.pipeline.job import Job
from triage.results import Finding


def explain_wrong_answer(tried: Attempt, symptom: Finding) -> Finding:
    """A finding that names the cause. If the search cannot tell, the symptom with what was learnt."""
    job, started = tried.job, time.monotonic()
    search = Bisection(job, tried.plan, tried.trial)
    search.search()
    suspects = _typed(job, search.suspects)
    if len(suspects) == 1:
        finding = _cause(search, suspects[0], [f"{symptom.message}.", *_values_at(search, suspects[0])])
    else:
        finding = symptom
        if suspects:
            finding.facts.append(
                f"The fault lies between {node_name(suspects[0])} and {node_name(suspects[-1])}, in {len(suspects)} "
                "nodes. The search ran out of --budget, or the graph cannot be cut there."
            )
    finding.stage = "compare"
    finding.error_along_graph = sorted(search.points.values(), key=lambda point: point.position)
    tried.notes.append(
        f"The search for the first wrong node took {search.builds} builds, {time.monotonic() - started:.0f} s."
    )
    return finding


def _cause(search: Bisection, node: ir.Node, facts: list[str]) -> Finding:
    job = search.job
    precision = job.tolerances.precision
    overflow = find_overflow(job, [search.whole_sample.feed]) if precision == "fp16" else None
    alone = search.try_nodes(search.suspects)
    wrong_alone = alone is not None and alone.failed is not None

    if overflow is not None and (node in overflow.nodes or not wrong_alone):
        upstream = ancestors(node.outputs)
        if nearest := [origin for origin in overflow.origins if origin in upstream]:
            overflow.origins = {nearest[-1]: 0.0} | overflow.origins
            return overflow_finding(job, overflow, "error", facts)

    if known := _known_fault(job, node, search):
        known.facts += facts
        return known
    rounds = precision != "fp32" and not any("shape" in (each.problem or "") for each in search.trial.comparisons)
    if wrong_alone:
        exact = search.try_nodes(search.suspects, full_precision=True) if rounds else alone
        # Without its flags, a model in half precision or INT8 still rounds.
        if exact is not None and exact.failed and (not rounds or precision == "tf32" or job.builds_fp16):
            return job.finding("wrong-operator", [node], facts=[*facts, "It is wrong alone too, on exact inputs."])
        if exact is not None and not exact.failed:
            alone_fact = "Alone it is right in FP32, and wrong at this precision."
            return job.finding("precision-drift", [node], facts=[*facts, alone_fact], precision=precision.upper())
    elif alone is not None and rounds and _right_in_fp32(search):
        alone_fact = "Alone, on exact inputs, it is right; so is the graph up to here in FP32."
        return job.finding("precision-drift", [node], facts=[*facts, alone_fact], precision=precision.upper())
    unsure = (
        "Alone, on exact inputs, it is right: it fuses wrongly with the nodes before it, or magnifies their rounding."
    )
    return job.finding(
        "wrong-output",
        [node],
        facts=[*facts, *([unsure] if alone is not None and not wrong_alone else [])],
        output=node.outputs[0].name,
        problem="is the first tensor to leave the reference",
    )


def _right_in_fp32(search: Bisection) -> bool:
    exact = search.try_nodes(ancestors(search.suspects[0].outputs), full_precision=True)
    return exact is not None and not exact.failed


def _known_fault(job: Job, node: ir.Node, search: Bisection) -> Finding | None:
    """The catalog's account of this node on the release that ran, with the other nodes that share the fault."""
    subject = job.subject(target=None, input_shapes=shapes_of(search.whole_sample.feed))
    constants = [producer for producer in node.predecessors() if producer.op_type == "Constant"]
    for finding in predict(subject, job.catalog):
        nodes = find_nodes(job.typed, finding.nodes)
        culprit = next((suspect for suspect in (node, *constants) if suspect in nodes), None)
        if finding.stage == "compare" and culprit is not None:
            finding.severity, finding.predicted = "error", False
            finding.nodes = describe(job.typed, sorted(nodes, key=lambda other: other is not culprit))
            finding.neighbours = describe(job.typed, neighbourhood(culprit))
            return finding
    return None


def _values_at(search: Bisection, node: ir.Node) -> list[str]:
    trial = search.trial
    assert trial.sample is not None and trial.sample.expected is not None
    own = {value.name for value in node.outputs}
    wrong = min((each for each in trial.comparisons if not each.passed), key=lambda each: each.name not in own)
    return [
        f"The shortest start of the graph that goes wrong ends at {node_name(node)}: {wrong.name} {wrong.problem}.",
        *side_by_side(trial.sample.expected[wrong.name], trial.actual.get(wrong.name)),
    ]


def _typed(job: Job, nodes: list[ir.Node]) -> list[ir.Node]:
    return find_nodes(job.typed, describe(job.model, nodes))
