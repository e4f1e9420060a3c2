"""Where in the user's PyTorch code a node came from."""

from __future__ import annotations

import re

import onnx_ir as ir

from triage.results import SourceLine

_LONGEST_TRACE = 50_000
_PYTHON_FRAME = re.compile(r'File "([^"\n]+)", line (\d{1,9})[^\n]*(?:\n +(?!File ")([^ \n][^\n]*))?')
_TORCHSCRIPT_FRAME = re.compile(r"^([^\n]+\.py|<[^\n>]+>)\((\d{1,9})\): \S+()$", re.MULTILINE)
_TORCH_ITSELF = re.compile(r"(?:^|[/\\])(?:torch|onnxscript)[/\\]|^<(?:eval_with_key|frozen|string)")


def source_line(node: ir.Node) -> SourceLine | None:
    """The innermost frame outside PyTorch itself."""
    trace = (node.metadata_props.get("pkg.torch.onnx.stack_trace") or node.doc_string or "")[:_LONGEST_TRACE]
    # Python lists the innermost frame last, and TorchScript first.
    frames = _PYTHON_FRAME.findall(trace)[::-1] or _TORCHSCRIPT_FRAME.findall(trace)
    own = (SourceLine(file, int(line), code.strip()) for file, line, code in frames if not _TORCH_ITSELF.search(file))
    return next(own, None)


def module_path(node: ir.Node) -> str | None:
    """The attribute path of the module that made it, such as `encoder.layers.0.attn`."""
    scopes = re.findall(r"'([^']*)'", node.metadata_props.get("pkg.torch.onnx.name_scopes", ""))
    if scopes:
        return scopes[-2] or None if len(scopes) > 1 else None  # the last one is the node's own name
    if not (node.name or "").startswith("/"):
        return None
    path = ""
    for scope in (node.name or "").split("/")[1:-1]:
        # TorchScript repeats a container's name in its children's: /layers/layers.0/attn.
        parent = re.search(r"[^.]+(?:\.\d+)*$", path)
        repeated = parent is not None and scope.startswith(f"{parent[0]}.")
        path = path[: parent.start()] + scope if parent and repeated else f"{path}.{scope}".lstrip(".")
    return path or None
