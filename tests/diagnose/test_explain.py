"""`trt-triage explain` and `trt-triage rules`, on the founding logs."""

import json
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from tests.models import EXAMPLES
from triage.cli.app import app

LOGS = EXAMPLES / "logs"


def run(*arguments, **options):
    return CliRunner().invoke(app, [str(each) for each in arguments], **options)


def only_finding(*arguments):
    ran = run("explain", *arguments, "--format", "json")
    (result,) = json.loads(ran.stdout)["results"]
    (finding,) = result["findings"]
    assert (ran.exit_code, result["verdict"]) == (1, "failed")
    return finding


@pytest.mark.parametrize(
    ("log", "rule", "ops", "words"),
    [
        ("attribute_shape", "attribute-not-found", ["Reshape"], ["int(x.shape[0])", "Fold", "opset", "TensorRT 5"]),
        ("reshape_wildcard", "reshape-wildcard", [], ["4792320 / 4990", "Split", "Fold", "export is at fault"]),
        ("data_dependent_shape", "data-dependent-shape", [], ["fixed-size", "cut"]),
        ("unary_type", "op-input-dtype-unsupported", ["Abs"], ["Abs_69", "2**24", "8.2", "--scrub"]),
        ("col2im", "unsupported-operator", ["Col2Im"] * 3, ["conv_transpose2d", "Rename", "recompiling"]),
        ("missing_tensor", "node-input-not-registered", ["Resize"], ["roi", "only moves", "opset 11"]),
        ("initializer_import", "initializer-import-failure", [], ["roi", "only moves"]),
    ],
)
def test_the_founding_logs(log, rule, ops, words):
    finding = only_finding(LOGS / f"{log}.log")
    assert (finding["rule"], [node["op"] for node in finding["nodes"]]) == (rule, ops)
    assert [word for word in words if word not in json.dumps(finding)] == []


def test_the_model_gives_the_missing_tensors_name():
    finding = only_finding(LOGS / "missing_tensor.log", "--model", EXAMPLES / "resize_dangling_roi.onnxtxt")
    assert "reads roi" in finding["message"] and finding["nodes"][0]["name"] == "node_of_y"


def test_a_successful_log_on_standard_input():
    ran = run("explain", "-", "--format", "json", input="&&&& PASSED TensorRT.trtexec [TensorRT v8601] # trtexec\n")
    (result,) = json.loads(ran.stdout)["results"]
    assert (ran.exit_code, result["model"], result["tensorrt"]["version"]) == (0, None, "8.6.1")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["explain", "-"], "is empty"),
        (["explain", "absent.log"], "Cannot read absent.log"),
        (["explain", EXAMPLES / "col2im.onnxtxt"], "is a model"),
        (["explain", LOGS / "col2im.log", "--target", "new"], "no TensorRT release"),
        (["rules", "topk"], "topk-k-limit"),
        (["rules", "--format", "sarif"], "text, json or markdown"),
    ],
)
def test_wrong_usage_names_its_cause(arguments, words):
    ran = run(*arguments, input="")
    assert ran.exit_code == 2 and words in ran.stderr


def test_explain_imports_nothing_heavy():
    script = (
        "import sys; from triage.diagnose.explain import explain; import triage.cli.app;"
        "[explain(log) for log in sys.argv[1:]];"
        "print([name for name in ('onnx', 'onnx_ir', 'numpy', 'pandas', 'tensorrt_rtx') if name in sys.modules])"
    )
    ran = subprocess.run(
        [sys.executable, "-c", script, *LOGS.glob("*.log")], capture_output=True, text=True, check=True
    )
    assert ran.stdout == "[]\n"


def test_rules_lists_and_shows(catalog):
    assert set(catalog) <= set(run("rules").stdout.split())
    assert [rule["id"] for rule in json.loads(run("rules", "--format", "json").stdout)["rules"]] == sorted(catalog)
    page = run("rules", "topk-k-limit").stdout
    assert "at most 3840" in page and "TopK(x, k)" in page and "https://" in page
