import json
import shlex
import subprocess
import sys

import onnx
import pytest

import triage
from tests.models import EXAMPLES, proto, saved, text_of, with_weights

RELU = "g (float[batch,4] x) => (float[batch,4] y) { y = Relu(x) }"
BLOCKERS = """
g (float[1,4,8,8] x, float[1,6000] scores) => (float[1,4,4,4] y, float[1,5000] best)
<int64[4] sizes = {1, 4, 4, 4}, int64[1] k = {5000}, int64[1,1] first = {0}> {
  a = Relu(x)
  b = %s(a)
  c = Add(a, b)
  d = Resize<mode = "linear", antialias = 1>(c, "", "", sizes)
  e = ScatterND<reduction = "mul">(d, first, d)
  y = Tanh(e)
  mean = ReduceMean<keepdims = 0>(y)
  shifted = Add(scores, mean)
  best, where = TopK(shifted, k)
}"""


def test_api_returns_what_the_command_prints():
    model = EXAMPLES / "col2im.onnxtxt"
    result = triage.check(model, shape="columns:3x36x16")
    command = [sys.executable, "-m", "triage", "check", model, "--shape", "columns:3x36x16", "--format", "json"]
    ran = subprocess.run(command, capture_output=True)
    printed = json.loads(ran.stdout)["results"][0]
    assert (ran.returncode, printed["verdict"], printed["trtexec"]) == (1, result.verdict, result.trtexec)
    assert [each["advice"] for each in printed["findings"]] == [each.advice for each in result.findings]
    assert printed["tensorrt"] == vars(result.tensorrt)


def test_api_refuses_an_unknown_option():
    with pytest.raises(triage.TriageError, match="Did you mean 'shape'"):
        triage.check("model.onnx", shapes="x:1")


def test_stages_that_did_not_run_say_why(check, workbench, tmp_path):
    result = check(saved(tmp_path, RELU))
    problem = workbench.tensorrt.installation.cannot_run
    assert (result.verdict, result.reason) == ("built" if problem else "verified", problem)
    assert {stage.name: stage.reason for stage in result.stages[4:]} == {"run": problem, "compare": problem}


@pytest.mark.parametrize(
    ("graph", "opset"),
    [
        (RELU, 40),
        ("g (int64[4] x) => (int64[4] y) { y = Identity(x) }", 40),
        ("g (double[4] x) => (double[4] y) { y = Softsign(x) }", 17),
    ],
)
def test_limit_of_onnx_runtime_is_a_warning(check, tmp_path, graph, opset):
    result = check(saved(tmp_path, graph, opset))
    assert result.verdict == "built"
    assert "no-reference" in [finding.rule for finding in result.findings if finding.severity == "warning"]


def test_new_ir_version_alone_does_not_cost_the_reference(check, tmp_path):
    model = proto(RELU)
    model.ir_version = 60
    onnx.save(model, tmp_path / "new.onnx")
    assert check(tmp_path / "new.onnx").stages[1].status == "passed"


def test_invalid_model_that_tensorrt_builds(check, tmp_path):
    result = check(saved(tmp_path, "g (float[4] x) => (float[4] y) { y = Relu<slope = 1.0>(x) }"))
    assert (result.verdict, result.stage) == ("failed", "reference")
    assert [finding.rule for finding in result.errors] == ["invalid-onnx"]
    assert result.stages[3].status == "passed"


@pytest.mark.parametrize("operator", ["Bernoulli", "acme.Warp"])
def test_every_blocker_in_one_run(check, on_rtx, tmp_path, operator):
    result = check(saved(tmp_path, BLOCKERS % operator, 18, ', "acme" : 1'))
    ops = sorted(node.op for finding in result.errors for node in finding.nodes)
    assert ops == sorted([operator.removeprefix("acme."), "Resize", "ScatterND", "TopK"])
    assert len(result.errors) == 4


def test_importer_errors_of_one_cause_are_one_finding(check, on_rtx, tmp_path):
    graph = "g (float[4] x) => (float[4] y) <float n = {3}> { a = Mod(x, n)  b = Mod(a, n)  y = Mod(b, n) }"
    (finding,) = check(saved(tmp_path, graph)).errors
    assert len(finding.nodes) == 3
    assert finding.message.endswith("(3 nodes)")


def test_cutting_at_a_size_causes_no_finding(check, on_rtx, tmp_path):
    graph = """g (float[2,8] x) => (float[a,b] y) <int64[2] mask = {6, 12}> {
      s = Shape(x)  t = BitwiseAnd(s, mask)  y = Reshape(x, t) }"""
    assert [finding.nodes[0].op for finding in check(saved(tmp_path, graph, 18)).errors] == ["BitwiseAnd"]


def test_trtexec_command_has_the_options(check, tmp_path):
    model = saved(tmp_path, 'g (float[n,4] "in:0") => (float[n,4] y) { y = Relu("in:0") }', name="my model é.onnx")
    options = {"tf32": False, "workspace": "1G", "optimization_level": 1, "fp16": True, "target": "8.6"}
    result = check(model, min_shape="'in:0':1x4", shape="in:0:2x4", max_shape="in:0:[8,4]", **options)
    assert shlex.split(result.trtexec) == [
        *("trtexec", f"--onnx={model}", "--minShapes='in:0':1x4", "--optShapes='in:0':2x4", "--maxShapes='in:0':8x4"),
        *("--fp16", "--noTF32", "--memPoolSize=workspace:1024", "--builderOptimizationLevel=1"),
    ]


def test_fp16_explains_itself_on_a_strongly_typed_release(check, on_rtx, tmp_path):
    result = check(saved(tmp_path, RELU), fp16=True)
    assert "strongly typed" in " ".join(result.notes)
    assert "--fp16" not in result.trtexec


def test_external_weights_are_read_in_place_when_the_model_is_cut(check, on_rtx, tmp_path):
    graph = "g (float[2,64] x) => (float[2,64] y) <float n = {3}> { a = Mod(x, n)  y = MatMul(a, w) }"
    model = onnx.load(with_weights(tmp_path, graph, {"w": (64, 64)}))
    onnx.save(model, tmp_path / "outer.onnx", save_as_external_data=True, location="weights.bin")
    result = check(tmp_path / "outer.onnx")
    assert [finding.nodes[0].op for finding in result.errors] == ["Mod"]
    assert "the rest of the model builds" in " ".join(result.notes)


def test_ignoring_a_real_failure_is_no_pass(check):
    result = check(EXAMPLES / "col2im.onnxtxt", ignore="unsupported-operator")
    assert (result.verdict, result.findings) == ("inconclusive", [])


def test_range_that_the_user_gave_is_named_as_the_cause(check, on_rtx):
    shapes = {"min_shape": "x:1x3x4x8", "shape": "x:1x3x4x8", "max_shape": "x:2x3x8x8"}
    result = check(EXAMPLES / "exports/squeeze_dyn_torchscript.onnx", **shapes)
    assert result.verdict == "failed"
    assert "The range of shapes is the cause" in text_of(result.errors[0])
