"""Timing whole commands side by side."""

from __future__ import annotations

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

Command = Sequence[str | Path]
TRIAGE = Path(sys.executable).with_name("trt-triage")
POLYGRAPHY = [sys.executable, "-c", "import sys; from polygraphy.tools._main import main; sys.exit(main())"]
ON_RTX = {"POLYGRAPHY_USE_TENSORRT_RTX": "1"}


def seconds(command: Command, folder: Path, exits: Sequence[int] = (0,), **environment: str) -> float:
    started = time.perf_counter()
    ran = subprocess.run(command, cwd=folder, env={**os.environ, **environment}, capture_output=True, check=False)
    if ran.returncode not in exits:
        sys.exit(f"{command} exited with {ran.returncode}:\n{(ran.stdout + ran.stderr).decode()[-3000:]}")
    return time.perf_counter() - started


def medians(commands: Mapping[str, Command], folder: Path, rounds: int, **environment: str) -> dict[str, float]:
    """The commands take turns, so that a busy moment costs each alike. The first round only warms caches."""
    runs = [
        {name: seconds(command, folder, (0, 1), **environment) for name, command in commands.items()}
        for _ in range(rounds + 1)
    ]
    return {name: statistics.median(run[name] for run in runs[1:]) for name in commands}


def show_against_first(times: Mapping[str, float]) -> None:
    base = next(iter(times.values()))
    for name, taken in times.items():
        print(f"{name:<44} {taken:8.3f} s {taken / base:7.2f}x", flush=True)
