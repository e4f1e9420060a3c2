"""`trt-triage check`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from triage.cli.options import Flags, Output, shared_options
from triage.cli.progress import Progress


@shared_options
def check(models: Annotated[list[Path], typer.Argument(metavar="MODEL|DIR...")], flags: Flags, output: Output) -> None:
    """Parse, build and run models in TensorRT, and explain what fails."""
    from triage.pipeline.workbench import Workbench

    with Progress() as progress, Workbench(flags.settings_for(models[0]), progress) as workbench:
        from triage.api import check_with

        results = [check_with(workbench, model, flags.settings_for(model)) for model in models]
    output.finish(results)
