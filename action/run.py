"""The GitHub Action's step: check, then annotate, write the job summary and set the outputs."""

import glob
import os
import secrets
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path


def models(text: str) -> list[str]:
    """A line that is no path may still hold several, or globs. What matches nothing is left for check to refuse."""
    lines = filter(None, map(str.strip, text.splitlines()))
    words = [word for line in lines for word in ([line] if _matches(line) else shlex.split(line))]
    return [path for word in words for path in _matches(word) or [word]]


def _matches(word: str) -> list[str]:
    return [word] if os.path.lexists(word) else sorted(glob.glob(word, recursive=True))  # noqa: PTH207


def append(variable: str, text: str) -> None:
    with Path(os.environ[variable]).open("a", encoding="utf-8") as file:
        file.write(text)


def main() -> int:
    try:
        arguments = [*shlex.split(os.environ.get("ARGS", "")), "--", *models(os.environ.get("MODELS", ""))]
    except ValueError as error:
        print(f"::error title=trt-triage::Cannot read the input `args` or `models`: {error}.")
        return 2
    reports = Path(tempfile.mkdtemp(prefix="trt-triage-reports-", dir=os.environ["RUNNER_TEMP"]))
    saves = [f"--save={reports}/report.{suffix}" for suffix in ("json", "html", "md", "sarif", "xml")]
    annotations = reports / "annotations"
    # The log quotes names from the models, which the runner must not take for commands.
    token = secrets.token_hex(16)
    print(f"::stop-commands::{token}", flush=True)
    command = [sys.executable, "-I", "-m", "triage", "check", *saves, f"--save=github:{annotations}", *arguments]
    code = subprocess.run(command, stderr=subprocess.STDOUT, check=False).returncode
    print(f"::{token}::", flush=True)
    append("GITHUB_OUTPUT", f"exit-code={code}\n")
    if not annotations.exists():
        print("::error title=trt-triage::No model was checked. The log of this step says why.")
        return code or 2
    sys.stdout.buffer.write(annotations.read_bytes())
    annotations.unlink()
    append("GITHUB_STEP_SUMMARY", (reports / "report.md").read_text(encoding="utf-8"))
    append("GITHUB_OUTPUT", f"reports={reports}\n")
    return code


if __name__ == "__main__":
    sys.exit(main())
