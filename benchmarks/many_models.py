"""`check` on many small models against a Polygraphy loop, and a cached `check` against a bare Typer program.

python benchmarks/many_models.py CONFORMANCE_FOLDER [--count 200]
"""

import argparse
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TRIAGE = [sys.executable, "-m", "triage"]
POLYGRAPHY = [sys.executable, str(Path(sys.executable).with_name("polygraphy"))]
BARE_TYPER = [sys.executable, "-c", "import typer; typer.run(lambda: None)"]
ROUNDS = 15


def seconds(*command: object) -> float:
    started = time.perf_counter()
    subprocess.run(list(map(str, command)), capture_output=True, check=False)
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--count", type=int, default=200)
    arguments = parser.parse_args()
    models = random.Random(0).sample(sorted(arguments.folder.rglob("*.onnx")), arguments.count)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(XDG_CACHE_HOME=scratch, POLYGRAPHY_USE_TENSORRT_RTX="1", POLYGRAPHY_AUTOINSTALL_DEPS="0")
        engines = [Path(scratch, f"{index}.engine") for index in range(len(models))]
        pairs = zip(models, engines, strict=True)
        loop = sum(seconds(*POLYGRAPHY, "convert", model, "--convert-to=trt", "-o", engine) for model, engine in pairs)
        print(f"polygraphy convert, {len(models)} models  {loop:7.1f} s  {sum(map(Path.exists, engines))} engines")
        for flags in ([], ["--jobs=1"]):
            taken = seconds(*TRIAGE, "check", "--no-cache", *flags, *models)
            print(f"{' '.join(['check --no-cache', *flags]):<30}  {taken:7.1f} s  {loop / taken:.1f}x as fast")

        one = next(model for model, engine in zip(models, engines, strict=True) if engine.exists())
        starts = {"bare Typer": BARE_TYPER, "--help": [*TRIAGE, "--help"], "cached check": [*TRIAGE, "check", one]}
        seconds(*starts["cached check"])
        rounds = [[seconds(*command) for command in starts.values()] for _ in range(ROUNDS)]
        medians = [statistics.median(times) for times in zip(*rounds, strict=True)]
        for name, median in zip(starts, medians, strict=True):
            print(f"{name:<30}  {median * 1000:7.0f} ms {median / medians[0]:.1f}x")


if __name__ == "__main__":
    main()
