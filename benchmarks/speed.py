"""`check` beside `polygraphy convert`, and the quick commands beside a bare Typer program: speed.py MODEL SHAPES...

SHAPES are the smallest, usual and largest, such as 1,16 2,32 4,64, and go to every input of the model.
"""

from __future__ import annotations

import sys
import tempfile
from pathlib import Path

import onnx
from timing import ON_RTX, POLYGRAPHY, TRIAGE, medians, seconds, show_against_first

BARE_TYPER = "import typer\napp = typer.Typer(rich_markup_mode=None)\n@app.command()\ndef main(): pass\napp()"
LOG = "[E] In node 3 with name: fold and operator: Col2Im (checkCol2Im): UNSUPPORTED_NODE: false\n"


def main(model: Path, shapes: list[str]) -> None:
    names = [value.name for value in onnx.load(model).graph.input]
    profile = [
        word
        for end, shape in zip(("min", "opt", "max"), shapes, strict=True)
        for word in (f"--trt-{end}-shapes", *(f"{name}:[{shape}]" for name in names))
    ]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        environment = {**ON_RTX, "XDG_CACHE_HOME": scratch}
        convert = [*POLYGRAPHY, "convert", model, "--convert-to", "trt", "-o", "m.engine", *profile]
        seconds(convert, folder, **environment)
        builds = {"polygraphy convert": convert, "check --no-cache": [TRIAGE, "check", model, "--no-cache"]}
        show_against_first(medians(builds, folder, 5, **environment))

        (folder / "build.log").write_text(LOG)
        quick = {
            "a bare Typer program": [sys.executable, "-c", BARE_TYPER],
            "--help": [TRIAGE, "--help"],
            "explain": [TRIAGE, "explain", "build.log"],
            "a cached check": [TRIAGE, "check", model],
        }
        show_against_first(medians(quick, folder, 20, **environment))


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute(), sys.argv[2:])
