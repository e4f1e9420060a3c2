"""The Python API: each function returns the result that the command of its name prints."""

from __future__ import annotations

import os
import time
from pathlib import Path
from typing import Any

from triage.errors import UnreadableModel
from triage.pipeline.workbench import Workbench
from triage.results import Result
from triage.settings import Settings


def check_with(bench: Workbench, path: Path, settings: Settings) -> Result:
    # Imported here so that a workbench can start its children first.
    from triage.isolate.examine import examine
    from triage.pipeline.opening import open_model, unreadable

    started = time.monotonic()
    try:
        with open_model(bench, Path(path), settings) as job:
            tried = examine(job)
            result = tried.result()
    except UnreadableModel as error:
        result = unreadable(bench, Path(path), settings, error)
    result.seconds = time.monotonic() - started
    return result


def check(path: str | os.PathLike[str], **options: Any) -> Result:
    settings = Settings(**options)
    with Workbench(settings) as bench:
        bench.warm_up()
        return check_with(bench, Path(path), settings)
