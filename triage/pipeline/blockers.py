"""Every blocker at once: stepping over the faulty nodes and trying again, until the rest builds."""

from __future__ import annotations

import re
import time
from dataclasses import dataclass, field

import onnx_ir as ir

from triage.diagnose.findings import with_count, without_count
from triage.graph.cut import top_level
from triage.graph.describe import find_nodes, point_at
from triage.graph.walk import needs
from triage.inputs.plan import Plan
from triage.pipeline.failures import trial_findings
from triage.pipeline.job import Job
from triage.pipeline.pieces import Cutter, Piece, observe
from triage.pipeline.trial import Trial, run_trial
from triage.results import Finding, NodeRef

_MOST_ROUNDS = 100
_SHAPE_OR_TYPE = re.compile(r"shape|broadcast|dimension|volume|type|rank|nbDims|ax[ei]s", re.IGNORECASE)


@dataclass
class Blockers:
    findings: list[Finding] = field(default_factory=list)
    note: str | None = None


def step_over(job: Job, plan: Plan, first: list[Finding]) -> Blockers:
    """Finds the errors that hide behind those in `first`. More nodes with the same cause join their finding there."""
    found, stepped = Blockers(), set[ir.Node]()
    cutter = Cutter(job, plan.at_usual_shapes())
    deadline = time.monotonic() + job.settings.budget
    latest = [finding for finding in first if finding.severity == "error"]
    for _ in range(_MOST_ROUNDS):
        blamed = find_nodes(job.model, (ref for finding in latest for ref in finding.nodes))
        fresh = set(top_level(job.model, blamed)) - stepped
        if not fresh or time.monotonic() > deadline:
            break
        stepped |= fresh
        job.bench.progress(f"looking for further blockers, past {len(stepped)}")
        rest, unchecked = _without(cutter, stepped)
        if rest is None:
            return found
        with job.with_model(rest.model, deadline) as rest_job:
            trial = run_trial(rest_job, rest.plan, until="build")
            if not trial.failed:
                but = f", but for {unchecked} nodes that could not be tried alone" if unchecked else ""
                found.note = f"Without the faulty nodes the rest of the model builds{but}."
                return found
            if trial.timed_out:
                break
            latest = [finding for finding in trial_findings(rest_job, rest.plan, trial) if finding.severity == "error"]
            # A guessed type or shape is trusted if the reference runs the rest with it.
            guessed = rest.assumed or (plan.guessed and plan.state != "ran")
            outputs = [value.name or "" for value in rest.model.graph.outputs]
            doubtful = bool(guessed) and observe(rest_job, outputs, [rest.plan.feed]) is None
        for finding in latest:
            if not finding.nodes and _cutting_may_cause(finding, rest, trial):
                continue
            if doubtful and _SHAPE_OR_TYPE.search(" ".join(finding.lines)):
                finding.severity = "warning"
                finding.facts.append("No runtime could tell its inputs' types and shapes, so this rests on a guess.")
            _add(job, finding, first, found.findings)
    found.note = "The search for further blockers stopped early, so more may hide behind these."
    return found


def _without(cutter: Cutter, stepped: set[ir.Node]) -> tuple[Piece | None, int]:
    """The rest of the model, and the number of sound nodes that had to go too: those that read what cannot be fed."""
    graph, gone = cutter.job.model.graph, set(stepped)
    while True:
        severed = {value for node in graph if node not in gone for value in needs(node) if value.producer() in gone}
        if not (unusable := cutter.unfeedable(severed)):
            return cutter.piece([node for node in graph if node not in gone]), len(gone) - len(stepped)
        gone |= {node for node in graph if unusable.intersection(needs(node))}


def _cutting_may_cause(finding: Finding, rest: Piece, trial: Trial) -> bool:
    said = " ".join(finding.lines)
    return finding.rule == "unknown" or trial.about_shapes or any(name in said for name in rest.fed)


def _add(job: Job, finding: Finding, first: list[Finding], found: list[Finding]) -> None:
    """Describes the nodes as they stand in the whole model."""
    nodes = find_nodes(job.typed, finding.nodes)
    if nodes:
        point_at(finding, job.typed, nodes)
    twin = next((other for other in (*first, *found) if _cause(other) == _cause(finding)), None)
    if twin is None:
        found.append(finding)
        return
    twin.nodes += [ref for ref in finding.nodes if not _among(ref, twin.nodes)]
    if len(twin.nodes) > 1:
        twin.message = with_count(without_count(twin.message), len(twin.nodes))


def _cause(finding: Finding) -> tuple[str, str, str]:
    message = without_count(finding.message)
    for ref in finding.nodes:
        message = message.replace(ref.name, "")
    return finding.rule, finding.severity, message


def _among(ref: NodeRef, refs: list[NodeRef]) -> bool:
    return any((other.scope, other.outputs[:1]) == (ref.scope, ref.outputs[:1]) for other in refs)
