"""Where in the user's PyTorch code a node came from."""

from __future__ import annotations

import onnx_ir as ir

from triage.results import SourceLine


def source_line(node: ir.Node) -> SourceLine | None:
    return None


def module_path(node: ir.Node) -> str | None:
    return None
