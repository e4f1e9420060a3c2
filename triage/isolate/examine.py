"""An attempt, followed by the searches that give its findings a node, and by the predictions."""

from __future__ import annotations

from triage.inputs.plan import Plan
from triage.isolate.culprit import lacks_culprit, name_culprit, name_shapes
from triage.isolate.fp16_range import find_overflow, is_half, overflow_finding
from triage.isolate.wrong_answer import explain_wrong_answer
from triage.pipeline.attempt import Attempt, attempt
from triage.pipeline.job import Job
from triage.pipeline.target import add_predictions


def examine(job: Job, plan: Plan | None = None, every_blocker: bool = True) -> Attempt:
    """All that `check` does to a loaded model. The arguments are those of `attempt`."""
    tried = attempt(job, plan, every_blocker)
    first = tried.findings[0] if tried.trial.failed else None
    if first is not None and job.settings.budget > 0:
        if first.rule == "wrong-output":
            tried.findings[0] = explain_wrong_answer(tried, first)
        elif not name_shapes(tried, first) and lacks_culprit(first):
            name_culprit(tried, first)

    if tried.plan.state == "ran" and (job.settings.fp16 or is_half(job.typed)):
        _add_fp16_ranges(tried)
    add_predictions(tried)
    return tried


def _add_fp16_ranges(tried: Attempt) -> None:
    if not any(finding.rule == "fp16-overflow" for finding in tried.findings):
        overflow = find_overflow(tried.job, [sample.feed for sample in tried.plan.samples])
        if overflow is None:
            tried.notes.append("The reference could not measure FP16 ranges in this model.")
            return
        if overflow.origins:
            tried.findings.append(overflow_finding(tried.job, overflow, "warning"))
        else:
            tried.notes.append("No node of the main graph that computes in FP16 overflows on these inputs.")
    # TensorRT warns of every layer norm in FP16; the measurement knows better.
    tried.findings = [finding for finding in tried.findings if finding.rule != "fp16-layernorm-overflow"]
