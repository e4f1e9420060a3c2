import pytest

from tests.models import EXAMPLES

# Each fails on TensorRT-RTX 1.7 or on TensorRT 8.6, or runs there and is wrong.
EXPORTS = [
    *(f"{name}_torchscript" for name in ("affine_grid", "loop_append", "squeeze_dyn", "stft")),
    *(f"{name}_dynamo" for name in ("antialias", "bitwise", "deform_split", "einsum", "einsum_diag", "fold", "grid4d")),
    *(f"{name}_dynamo" for name in ("grid5d", "lstm", "mask_assign", "maxpool_indices", "norms", "rfft2")),
    *(f"{name}_dynamo" for name in ("scatter_add", "sdpa23", "sdpa23_fp16", "topk5000", "uint8_permute_first")),
]


def assert_verified(result):
    told = [(error.rule, error.message, error.lines, error.facts) for error in result.errors]
    assert result.verdict == "verified", (result.reason, [change.rewrite for change in result.changes], told)
    assert result.output is not None


@pytest.mark.gpu
@pytest.mark.parametrize("name", EXPORTS)
def test_a_repaired_export_is_verified(fix, name):
    model = EXAMPLES / "exports" / f"{name}.onnx"
    result = fix(model, inputs=str(model.with_suffix(".npz")), allow=["interface"], budget=60)
    assert_verified(result)
    assert (result.proof, result.parts) == ("equal", [])


@pytest.mark.gpu
def test_a_result_that_onnx_leaves_open_is_not_repaired(fix):
    model = EXAMPLES / "exports" / "index_put_acc_torchscript.onnx"
    result = fix(model, inputs=str(model.with_suffix(".npz")), budget=60)
    assert (result.output, [error.rule for error in result.errors]) == (None, ["scatter-repeated-indices"])


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["col2im", "floor_int", "split_computed_sizes", "view_mislabelled_opset"])
def test_a_repaired_example_is_verified(fix, name):
    assert_verified(fix(EXAMPLES / f"{name}.onnxtxt", budget=60))
