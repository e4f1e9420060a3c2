"""`trt-triage doctor`."""

from __future__ import annotations

import dataclasses
import json
from typing import Annotated

import typer

from triage.cli.options import ConfigFile, Flags, option
from triage.errors import TriageError
from triage.report.escape import visible
from triage.report.status import BROKEN, PASSED


def doctor(
    python: Annotated[str | None, option("EXE", "The interpreter that has the TensorRT to use.")] = None,
    format: Annotated[str, option("text|json", "Default: text.")] = "text",
    config: ConfigFile = None,
) -> None:
    """Say which TensorRT, ONNX Runtime and GPU were found, and what they can do."""
    from triage.runners.survey import survey

    if format not in ("text", "json"):
        raise TriageError(f"doctor's --format is text or json, not {format!r}.")
    report = survey(Flags(python=[python] if python else None, config=config).settings_for(None))
    if format == "json":
        typer.echo(json.dumps(dataclasses.asdict(report), indent=2))
    else:
        lines = [f"{name:<14}{text}" for name, text in report.found.items()] + [f"help: {a}" for a in report.advice]
        typer.echo("\n".join(map(visible, lines)))
    raise typer.Exit(PASSED if report.usable else BROKEN)
