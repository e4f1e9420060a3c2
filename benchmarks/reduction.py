"""Finding the faulty node, beside `polygraphy debug reduce`: reduction.py parse|compare MODEL INPUT:SHAPE...

`parse` times `reduce` on a model that TensorRT-RTX cannot parse. `compare` times `check` on a model that classic
TensorRT gets wrong, and needs a GPU. Polygraphy is given a folded model and the shapes, as its manual asks;
the folding is not counted.
"""

from __future__ import annotations

import json
import sys
import tempfile
from pathlib import Path

import onnx
from timing import ON_RTX, POLYGRAPHY, seconds, show_against_first

TRIAGE = [sys.executable, "-m", "triage"]
QUICK_BUILDS = "0"


def main(stage: str, model: Path, shapes: list[str]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if stage == "parse":
            ours = [*TRIAGE, "reduce", model, "-o", "ours.onnx"]
            fails = ["convert", "polygraphy_debug.onnx", "--convert-to", "trt", "-o", "debug.engine"]
        else:
            ours = [*TRIAGE, "check", model, "--no-cache", "--optimization-level", QUICK_BUILDS]
            fails = ["run", "polygraphy_debug.onnx", "--trt", "--onnxrt", "--atol", "1e-2", "--rtol", "1e-2"]
            fails += ["--builder-optimization-level", QUICK_BUILDS]
        environment = ON_RTX if stage == "parse" else {}
        seconds([*POLYGRAPHY, "surgeon", "sanitize", model, "--fold-constants", "-o", "folded.onnx"], folder)
        # Polygraphy would take the -c of its checker's command for a flag of its own.
        (folder / "checker.py").write_text(POLYGRAPHY[-1])
        theirs = [*POLYGRAPHY, "debug", "reduce", "folded.onnx", "-o", "theirs.onnx", "--model-input-shapes", *shapes]
        theirs += ["--check", sys.executable, "checker.py", *fails]
        times = {
            "trt-triage": seconds([*ours, "--save", "ours.json"], folder, (0, 1)),
            "polygraphy debug reduce": seconds(theirs, folder, **environment),
        }
        show_against_first(times)
        result = json.loads((folder / "ours.json").read_text())["results"][0]
        print(f"The model has {len(onnx.load(model).graph.node)} nodes.", *result["notes"][:1])
        print("trt-triage names:", [node["op"] for node in result["findings"][0]["nodes"]])
        print("Polygraphy keeps:", [node.op_type for node in onnx.load(folder / "theirs.onnx").graph.node])


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]).absolute(), sys.argv[3:])
