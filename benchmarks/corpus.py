"""Reading the corpora that the benchmarks run on, and printing shares."""

from __future__ import annotations

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from triage.runners.messages import Feed


def models_with_inputs(folder: Path) -> Iterator[tuple[Path, Feed]]:
    """Each NAME.onnx with the arrays of NAME.npz. Sequences and strings are pickled, and so are left out."""
    for path in sorted(folder.glob("*.onnx")):
        feed = {}
        if path.with_suffix(".npz").exists():
            with np.load(path.with_suffix(".npz")) as arrays:
                for name in arrays:
                    try:
                        feed[name] = arrays[name]
                    except ValueError:
                        continue
        yield path, feed


def json_lines(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines() if line.strip()]


def share(label: str, count: int, total: int) -> str:
    return f"{label:<58} {count:>5} of {total:<5} {count / max(total, 1):7.1%}"
