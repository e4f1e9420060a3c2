"""The Markdown page that goes with a reduced model, ready to paste into a bug tracker."""

from __future__ import annotations

import platform
from collections import Counter

from triage import __version__
from triage.graph.walk import all_nodes, opset
from triage.pipeline.attempt import Attempt
from triage.report.escape import fenced, visible
from triage.results import Result

_MOST_LOG_LINES = 60


def bug_report(tried: Attempt, result: Result, inputs_file: str | None) -> str:
    job, details = tried.job, tried.job.bench.tensorrt.installation.details
    assert result.tensorrt is not None
    operators = Counter(node.op_type for node in all_nodes(job.model))
    environment = {
        "TensorRT": f"{result.tensorrt.version} ({result.tensorrt.flavour})",
        "Predicted for": result.target,
        "GPU": f"{details['gpu']} (SM {details['sm']})" if details["gpu"] else "none",
        "Driver's CUDA": details.get("driver_cuda"),
        "ONNX Runtime": result.onnxruntime,
        "System": f"{platform.system()} {platform.machine()}",
        "trt-triage": __version__,
    }
    model = [
        f"File: {job.path}",
        f"Opset: {opset(job.model)}",
        "Operators: " + ", ".join(f"{count} {op}" for op, count in operators.items()),
        *([f"Inputs: {inputs_file}"] if inputs_file else []),
    ]
    sections = {
        "What happens": [line for finding in result.errors for line in (finding.message, *finding.facts)],
        "Environment": [f"{name}: {value}" for name, value in environment.items() if value],
        "Model": model,
        "To reproduce": [result.trtexec or ""],
        "Log": tried.trial.log[-_MOST_LOG_LINES:] or ["TensorRT printed nothing."],
    }
    title = f"# TensorRT fails at the {result.stage} stage\n"
    return "\n".join([title, *(f"## {name}\n\n{_fenced(lines)}\n" for name, lines in sections.items())])


def _fenced(lines: list[str]) -> str:
    return fenced("\n".join(map(visible, lines)))
