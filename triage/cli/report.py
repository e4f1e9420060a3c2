"""`trt-triage report`."""

from pathlib import Path
from typing import Annotated

import typer

from triage.cli.options import GateFlags, Output, given_flags, shared_options
from triage.errors import TriageError
from triage.results import Result


@shared_options
def report(
    reports: Annotated[list[Path], typer.Argument(help="JSON reports, such as the shards of one run.")],
    gate: GateFlags,
    output: Output,
) -> None:
    """Merge saved results, and render them in any format.

    Exits as the saved run did, unless a flag here judges the results anew. A missing shard exits with 2.
    """
    from triage.gate.merge import merge_reports

    results, problem = merge_reports(reports)
    if given_flags(gate):
        results = list(map(gate.policy({}).judge, results))
    if problem:
        # As a result of its own, so that no rendering of the rest looks like a pass.
        output.write([*results, Result("(shards)", "inconclusive", error=problem)])
        raise TriageError(problem)
    output.finish(results)
