"""Small models for tests."""

from pathlib import Path

import onnx
import onnx_ir as ir

EXAMPLES = Path(__file__).parent.parent / "examples"


def proto(graph, opset=17, domains=""):
    """A model from ONNX text without its header. `domains` reads like ', "com.microsoft" : 1'."""
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : {opset}{domains}]>\n{graph}')


def model(graph, opset=17, domains=""):
    return ir.from_proto(proto(graph, opset, domains))


def saved(folder, graph, opset=17, domains="", name="model.onnx"):
    onnx.save(proto(graph, opset, domains), folder / name)
    return folder / name
