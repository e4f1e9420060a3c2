"""`trt-triage explain`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from triage.cli.options import ConfigFile, Flags, Ignore, Output, Rules, Target, option, shared_options


@shared_options
def explain(
    log: Annotated[str, typer.Argument(metavar="LOG|-", help="A saved log, or - for standard input.")],
    output: Output,
    model: Annotated[Path | None, option("MODEL", "The model that the log is about.", "--model")] = None,
    target: Target = None,
    rules: Rules = None,
    ignore: Ignore = None,
    config: ConfigFile = None,
) -> None:
    """Explain a log from trtexec, Polygraphy or any program that uses TensorRT."""
    from triage.diagnose import explain as diagnosis

    settings = Flags(target=target, rules=rules, ignore=ignore, config=config).settings_for(model)
    result = diagnosis.explain(log, model, settings)
    output.write([result])
    raise typer.Exit(1 if result.errors else 0)
