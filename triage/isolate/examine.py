"""An attempt, followed by the searches that give its findings a node, and by the predictions."""

from __future__ import annotations

from triage.inputs.plan import Plan
from triage.isolate.culprit import lacks_culprit, name_culprit, name_shapes
from triage.isolate.fp16_range import find_overflow, is_half, overflow_finding
from triage.isolate.wrong_answer import explain_wrong_answer
from triage.pipeline.attempt import Attempt, attempt
from triage.pipeline.job import Job
from triage.pipeline.target import add_predictions
from triage.results import StageName


def examine(job: Job, plan: Plan | None = None, until: StageName = "compare", every_blocker: bool = True) -> Attempt:
    """All that `check` does to a loaded model. The arguments are those of `attempt`."""
    tried = attempt(job, plan, until, every_blocker)
    first = tried.findings[0] if tried.trial.failed else None
    if first is not None and job.settings.budget > 0:
        if first.rule == "wrong-output":
            tried.findings[0] = explain_wrong_answer(tried, first)
        elif not name_shapes(tried, first) and lacks_culprit(first):
            name_culprit(tried, first)

    measured = any(finding.rule == "fp16-overflow" for finding in tried.findings)
    if tried.plan.state == "ran" and not measured and (job.settings.fp16 or is_half(job.typed)):
        overflow = find_overflow(job, [sample.feed for sample in tried.plan.samples])
        tried.findings += [overflow_finding(job, overflow, "warning")] if overflow else []
    add_predictions(tried)
    return tried
