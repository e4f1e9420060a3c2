"""The fewest nodes that still fail in the same way."""

from __future__ import annotations

import re
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace

import onnx_ir as ir

from triage.diagnose.predict import predict
from triage.graph.cut import top_level
from triage.graph.describe import find_nodes
from triage.graph.flatten import flattened
from triage.inputs.plan import Plan
from triage.pipeline.failures import trial_findings
from triage.pipeline.job import Job
from triage.pipeline.pieces import Cutter, Piece
from triage.pipeline.trial import Trial, run_trial
from triage.results import Finding

_RINGS = (1, 2, 4)


@dataclass
class Reproduction:
    model: ir.Model
    plan: Plan
    trial: Trial


class Shrinker:
    def __init__(self, job: Job, failure: Finding, budget: float) -> None:
        self._job, self.failure = job, failure
        self._deadline = time.monotonic() + budget
        self.builds = 0

    @property
    def out_of_time(self) -> bool:
        return time.monotonic() > self._deadline

    def shrink(self, whole: Reproduction) -> Reproduction:
        best = self._shrink_main_graph(whole)
        for flat in flattened(best.model):
            if self.out_of_time:
                break
            if (trial := self.reproduces(flat, best.plan)) is not None:
                return self.shrink(Reproduction(flat, best.plan, trial))
        return best

    def reproduces(self, model: ir.Model, plan: Plan) -> Trial | None:
        failure = self.failure
        self.builds += 1
        with self._job.with_model(model) as job:
            if failure.predicted:
                return Trial() if failure.rule in {each.rule for each in predict(job.subject(), job.catalog)} else None
            job.tolerances = replace(self._job.tolerances, atol={}, rtol={})
            trial = run_trial(job, plan, until=failure.stage)  # type: ignore[arg-type]
            if trial.failed != failure.stage:
                return None
            if failure.stage == "compare":
                return trial
            wanted = _signature(failure)
            errors = [each for each in trial_findings(job, plan, trial) if each.severity == "error"]
            return trial if any(_signature(each) == wanted for each in errors) else None

    def _shrink_main_graph(self, whole: Reproduction) -> Reproduction:
        with self._job.with_model(whole.model) as job:
            cutter, best = Cutter(job, whole.plan), whole
            kept = [node for node in whole.model.graph if node.op_type != "Constant"]

            def keep(nodes: list[ir.Node]) -> bool:
                nonlocal best, kept
                piece: Piece | None = cutter.piece(nodes) if nodes and not self.out_of_time else None
                if piece is None or len(piece.model.graph) >= len(best.model.graph):
                    return False
                job.bench.progress(f"reducing: trying {len(nodes)} of {len(kept)} nodes")
                if (trial := self.reproduces(piece.model, piece.plan)) is not None:
                    best, kept = Reproduction(piece.model, piece.plan, trial), nodes
                return trial is not None

            blamed = top_level(whole.model, find_nodes(whole.model, self.failure.nodes))
            any(keep([node for node in kept if node in seed]) for seed in _seeds(blamed))
            size = len(kept) // 2
            while size and not self.out_of_time:
                # From the end, because dropping a tail needs no new input.
                starts = range(len(kept) - size, -size, -size)
                if not any(keep(kept[: max(start, 0)] + kept[start + size :]) for start in starts):
                    size //= 2
                size = min(size, len(kept) // 2)
            return best


def _seeds(blamed: list[ir.Node]) -> Iterator[set[ir.Node]]:
    """The first blamed node, then ever more of the graph around it."""
    if not blamed:
        return
    around = {blamed[0]}
    yield set(around)
    for step in range(1, max(_RINGS) + 1):
        around |= {near for node in around for near in (*node.predecessors(), *node.successors())}
        if step in _RINGS:
            yield set(around)
    yield set(blamed)


def _signature(finding: Finding) -> tuple[str, str]:
    if finding.rule == "unknown":
        return finding.rule, re.sub(r"\S*[\d/_]\S*", "", finding.lines[0] if finding.lines else "")
    if finding.rule in ("crash", "unsupported-operator"):  # the message has the signal, or the operator
        return finding.rule, re.sub(r" \(\d+ nodes\)$", "", finding.message)
    return finding.rule, ""
