"""Engines that really run. The wrong answers are those of TensorRT 8.6.0."""

import numpy as np
import onnx
import pytest

import triage
from tests.models import EXAMPLES, overflowing_blocks, saved, text_of, with_weights

pytestmark = pytest.mark.gpu
QUICK = {"optimization_level": 0}

CNN = """
cnn (float[batch,3,height,width] image) => (float[batch,10] logits) {
  a = Conv<pads = [1, 1, 1, 1], strides = [2, 2]>(image, first)
  b = Relu(a)
  c = Conv<pads = [1, 1, 1, 1], strides = [2, 2]>(b, second)
  d = Relu(c)
  e = GlobalAveragePool(d)
  f = Flatten(e)
  logits = MatMul(f, head)
}"""
TRANSFORMER = """
block (int64[batch,tokens] ids) => (float[batch,tokens,32] y) <float scale = {0.18}> {
  x = Gather(table, ids)
  n = LayerNormalization(x, gain)
  q = MatMul(n, wq)
  k = MatMul(n, wk)
  v = MatMul(n, wv)
  kt = Transpose<perm = [0, 2, 1]>(k)
  s = MatMul(q, kt)
  t = Mul(s, scale)
  p = Softmax(t)
  a = MatMul(p, v)
  y = Add(a, x)
}"""


@pytest.fixture
def on_860(workbench):
    if not workbench.tensorrt.installation.release.within(["8.6.0"]):
        pytest.skip("a fault of TensorRT 8.6.0")


def test_cnn_is_verified_on_several_shapes(check, tmp_path):
    weights = {"first": (8, 3, 3, 3), "second": (16, 8, 3, 3), "head": (16, 10)}
    result = check(with_weights(tmp_path, CNN, weights), **QUICK)
    assert result.verdict == "verified", result
    assert len({each.sample.split()[0] for each in result.comparisons}) == 3
    assert all(each.cosine > 0.999 and each.max_error >= each.mean_error for each in result.comparisons)
    assert result.tensorrt.gpu


@pytest.mark.parametrize("fp16", [False, True])
def test_transformer_is_verified(check, tmp_path, fp16):
    weights = {"table": (50, 32), "gain": (32,), **dict.fromkeys(("wq", "wk", "wv"), (32, 32))}
    result = check(with_weights(tmp_path, TRANSFORMER, weights), fp16=fp16, **QUICK)
    assert result.verdict == "verified", result


def test_shape_tensor_input_is_verified(check, tmp_path):
    model = saved(tmp_path, "g (float[4,6] x, int64[2] to) => (float[a,b] y) { r = Relu(x)  y = Reshape(r, to) }")
    result = check(model, value={"to": [3, 8]})
    assert result.verdict == "verified", result
    assert "--optShapes=to:3x8" in result.trtexec


@pytest.mark.parametrize("name", ["nms_data_dependent.onnxtxt", "exports/nonzero_dynamo.onnx"])
def test_data_dependent_shapes_are_verified(check, workbench, name):
    if workbench.tensorrt.installation.info.flavour == "rtx":
        pytest.skip("TensorRT-RTX has no data-dependent shapes")
    result = check(EXAMPLES / name)
    assert result.verdict == "verified", result


@pytest.mark.parametrize(
    ("body", "reason"),
    [("n = RandomUniformLike(x)  y = Add(x, n)", "random"), ("z = Sub(x, x)  y = Relu(z)", "all but constant")],
)
def test_outputs_that_prove_nothing_are_not_verified(check, tmp_path, body, reason):
    result = check(saved(tmp_path, f"g (float[4,8] x) => (float[4,8] y) {{ {body} }}"))
    assert result.verdict == "built", result
    assert reason in result.reason


@pytest.mark.parametrize(
    ("name", "op", "words"),
    [
        ("split_computed_sizes.onnxtxt", "Shape", "shape"),
        ("int64_overflow.onnxtxt", "Mul", "prime"),
        ("exports/grid4d_dynamo.onnx", "GridSample", "Reference"),
        ("exports/deform_split_dynamo.onnx", "GridSample", "Reference"),
    ],
)
def test_wrong_answer_names_its_node(check, on_860, name, op, words):
    result = check(EXAMPLES / name, **QUICK)
    assert (result.verdict, result.stage) == ("failed", "compare"), result
    finding = result.errors[0]
    assert (finding.nodes[0].op, finding.predicted) == (op, False), finding
    assert words in text_of(finding)
    assert any(not point.passed for point in finding.error_along_graph)


def test_bisection_takes_logarithmically_many_builds(check, on_860, tmp_path):
    chain = [f"t{n + 1} = {'Trilu(t40)' if n == 40 else f'Add(t{n}, one)'}" for n in range(64)]
    model = saved(tmp_path, f"g (float[6,6] t0) => (float[6,6] t64) <float one = {{0.1}}> {{ {'  '.join(chain)} }}")
    result = check(model, **QUICK)
    assert result.errors[0].nodes[0].name == "node_of_t41"
    assert "took 7 builds" in " ".join(result.notes)


def test_fp16_overflow_fails_at_compare_and_is_repaired(check, workbench, tmp_path):
    if not workbench.tensorrt.installation.features["fp16"]:
        pytest.skip("this TensorRT has no FP16 flag")
    model = overflowing_blocks(tmp_path)
    result = check(model, fp16=True, **QUICK)
    assert (result.verdict, result.stage) == ("failed", "compare"), result
    assert (result.errors[0].rule, result.errors[0].nodes[0].name) == ("fp16-overflow", "block3/Pow")
    fixed = triage.fix(model, tmp_path / "fixed.onnx", fp16=True, **QUICK)
    assert fixed.verdict == "verified", fixed
    assert "--layerPrecisions=block3/Pow:fp32" in fixed.trtexec


def test_half_precision_model_is_repaired_with_casts(tmp_path):
    fixed = triage.fix(overflowing_blocks(tmp_path, np.float16), tmp_path / "fixed.onnx", fp16=True, **QUICK)
    assert fixed.verdict == "verified", fixed
    assert [change.rewrite for change in fixed.changes] == ["fp32-casts"]


def magnifying_chain(folder, steps):
    chain = [f"m{n} = MatMul(t{n}, w)  g{n} = Mul(m{n}, gain)  t{n + 1} = Sin(g{n})" for n in range(steps)]
    graph = f"g (float[256,256] t0) => (float[256,256] t{steps}) <float gain = {{3}}> {{ {'  '.join(chain)} }}"
    return with_weights(folder, graph, {"w": (256, 256)})


def test_drift_is_told_from_a_wrong_operator(check, workbench, tmp_path):
    if not workbench.tensorrt.installation.features["fp16"]:
        pytest.skip("this TensorRT has no FP16 flag")
    result = check(magnifying_chain(tmp_path, 8), fp16=True, tf32=False, **QUICK)
    assert [finding.rule for finding in result.errors] == ["precision-drift"], result


def test_tf32_rounding_fails_only_a_tolerance_that_was_asked_for(check, on_860, tmp_path):
    model = magnifying_chain(tmp_path, 4)
    result = check(model, **QUICK)
    assert (result.verdict, [finding.rule for finding in result.findings]) == ("built", ["tf32-rounding"]), result
    assert check(model, atol=1e-3, **QUICK).verdict == "failed"
    assert check(model, tf32=False, **QUICK).verdict == "verified"


def test_builder_crash_is_a_finding_with_its_node(check, on_860):
    result = check(EXAMPLES / "exports/grid5d_dynamo.onnx")
    assert result.verdict == "failed"
    assert (result.errors[0].rule, result.errors[0].nodes[0].op) == ("crash", "GridSample"), result


def test_foreign_node_error_gets_its_node(check, on_860):
    result = check(EXAMPLES / "exports/scatter_add_dynamo.onnx", shape="x:30x8,idx:30")
    assert (result.verdict, result.stage) == ("failed", "build"), result
    assert result.errors[0].nodes[0].op == "ScatterElements", result.errors


def test_reduce_keeps_a_wrong_answer(on_860, tmp_path):
    small = tmp_path / "small.onnx"
    result = triage.reduce(EXAMPLES / "exports/deform_split_dynamo.onnx", small, scrub=True, **QUICK)
    assert result.stage == "compare"
    assert [node.op_type for node in onnx.load(small).graph.node] == ["GridSample"]
