"""The node or the shapes behind a failure that names neither: a crash, or an error about a ForeignNode."""

from __future__ import annotations

import itertools
from dataclasses import replace

from triage.diagnose.predict import predict
from triage.graph.describe import find_nodes, point_at
from triage.graph.walk import all_nodes, first_output
from triage.inputs.feeds import shapes_text
from triage.isolate.shrink import Shrinker
from triage.pipeline.attempt import Attempt
from triage.pipeline.trial import run_trial
from triage.report.wording import count
from triage.results import Finding
from triage.runners.messages import Profile

_FEW = 6


def lacks_culprit(finding: Finding) -> bool:
    if finding.severity != "error" or finding.stage not in ("parse", "build", "run"):
        return False
    if any("ForeignNode" in line for line in finding.lines):
        return len(finding.nodes) != 1
    return not finding.nodes and finding.rule in (
        "crash",
        "unknown",
        "builder-internal-assertion",
        "myelin-internal-error",
    )


def name_culprit(tried: Attempt, finding: Finding) -> None:
    job = tried.job
    shrinker = Shrinker(job, finding, job.settings.budget)
    smallest, _ = shrinker.shrink(job.model, tried.plan)
    # Tensors keep their names through cutting and flattening.
    left = {first_output(node) for node in smallest.graph if node.op_type not in ("Constant", "Identity")}
    nodes = [node for node in all_nodes(job.typed) if first_output(node) in left and node.op_type != "Constant"]
    if not 0 < len(nodes) <= _FEW:
        why = "ran out of --budget" if shrinker.out_of_time else "found no smaller part that fails"
        finding.facts.append(f"The search for the node {why}, at {len(left)} nodes. `trt-triage reduce` saves them.")
        return
    foreseen = [each for each in predict(job.subject(target=None), job.catalog) if each.severity != "note"]
    suspects = {node: each for each in foreseen for node in find_nodes(job.typed, each.nodes) if node in nodes}
    nodes.sort(key=lambda node: node not in suspects)
    point_at(finding, job.typed, nodes)
    these = "This node fails alone" if len(nodes) == 1 else f"These {len(nodes)} nodes fail together"
    finding.facts.append(f"{these} in the same way (found in {count(shrinker.builds, 'build')}).")
    if known := suspects.get(nodes[0]):
        finding.facts += [f"Known of this release: {known.message}.", *known.facts[:1]]
        finding.advice = list(dict.fromkeys([*known.advice, *finding.advice]))


def name_shapes(tried: Attempt, finding: Finding) -> bool:
    """Says which part of the user's own range builds, if any does."""
    plan = tried.plan
    if tried.trial.failed != "build" or not plan.profile.is_range or plan.ranged or not tried.trial.about_shapes:
        return False

    def builds(low: int, high: int) -> bool:
        shapes = {name: (each[low], each[1], each[high]) for name, each in plan.profile.shapes.items()}
        narrow = replace(plan, profile=Profile(shapes, plan.profile.values))
        return not run_trial(tried.job, narrow, until="build").failed

    def at(end: int) -> str:
        return shapes_text({name: each[end] for name, each in plan.profile.shapes.items()})

    if not builds(1, 1):
        return False
    halves = [(low, high) for low, high in itertools.pairwise(range(3)) if at(low) != at(high)]
    working = [f"from {at(low)} to {at(high)}" for low, high in halves if len(halves) > 1 and builds(low, high)]
    finding.facts.append(f"The range of shapes is the cause: it builds {' and '.join(working) or f'at {at(1)} alone'}.")
    finding.advice.insert(0, "Narrow --min-shape and --max-shape to the shapes that you really use.")
    return True
