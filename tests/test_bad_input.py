import pickle
import zipfile

import numpy as np
import onnx
import pytest

from tests.models import proto, saved, text_of, with_weights
from triage.errors import TriageError

PAIR = "g (float[n,4] x, int64[n] ids) => (float[n,4] y) { y = Gather(x, ids) }"
WHOLE = proto(PAIR).SerializeToString()


def load_failure(result):
    assert (result.verdict, result.stage) == ("failed", "load")
    (finding,) = result.findings
    assert finding.advice
    return text_of(finding)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "is empty"),
        (WHOLE[: len(WHOLE) // 2], "truncated"),
        (WHOLE[:-6], "truncated"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n", "git lfs pull"),
        (b"PK\x03\x04archive/data.pkl", "PyTorch checkpoint"),
        (pickle.dumps({"weights": 1}), "pickle"),
        (b'\x10\0\0\0\0\0\0\0{"weight":{}}   ', "safetensors"),
        (b"ftrt\0\0\0\0", "TensorRT engine"),
        (b"<!DOCTYPE html>", "web page"),
        (proto("g (float[1] x) => (float[1] y) { a = Add(x, y)  y = Relu(a) }").SerializeToString(), "cycle"),
        (proto("g (float[1] x) => () { y = Relu(x) }").SerializeToString(), "no outputs"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_file_that_is_no_model(check, tmp_path, content, words):
    (tmp_path / "model.onnx").write_bytes(content)
    assert words in load_failure(check(tmp_path / "model.onnx"))


@pytest.mark.parametrize(("damage", "words"), [("missing", "missing"), ("short", "truncated"), ("outside", "outside")])
def test_damaged_external_data(check, tmp_path, damage, words):
    path = with_weights(tmp_path, "g (float[1,64] x) => (float[1,64] y) { y = MatMul(x, w) }", {"w": (64, 64)})
    model = onnx.load(path)
    onnx.save(model, path, save_as_external_data=True, location="w.bin")
    if damage == "outside":
        model.graph.initializer[0].external_data[0].value = f"../{tmp_path.name}/w.bin"
        path.write_bytes(model.SerializeToString())
    elif damage == "short":
        (tmp_path / "w.bin").write_bytes(b"short")
    else:
        (tmp_path / "w.bin").unlink()
    assert words in load_failure(check(path))


def test_subgraphs_nested_past_the_limit(check, tmp_path):
    body = "y0 = Identity(x)"
    for depth in range(1, 27):
        inner = f"then_branch = t () => (float[1] y{depth - 1}) {{ {body} }}"
        body = f"y{depth} = If<{inner}, else_branch = e () => (float[1] n) {{ n = Neg(x) }}>(c)"
    path = saved(tmp_path, f"g (float[1] x, bool c) => (float[1] y26) {{ {body} }}")
    assert "more than 24 deep" in load_failure(check(path))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_text_model_as_windows_saves_it(check, tmp_path, encoding):
    path = tmp_path / "modèle 1.onnxtxt"
    path.write_bytes(f'<ir_version: 8, opset_import: ["" : 17]>\r\n{PAIR}\r\n'.encode(encoding))
    assert check(path).stages[3].status == "passed"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"shape": "image:1x4"}, r"no input of the model. Its inputs are: x float32\[n,4\]; ids int64\[n\]"),
        ({"shape": "x:1x4x4"}, "rank 3, but it has rank 2"),
        ({"shape": "x:1x5"}, "changes a static dimension"),
        ({"shape": "x:-1x4"}, "whole numbers"),
        ({"shape": "x:1x4", "min_shape": "x:2x4"}, "must lie between"),
        ({"shape": "x:2000000000x4"}, "over the limit of 1 GiB"),
        ({"value": "ids:0.5"}, "cannot hold"),
        ({"atol": "logits:0.1"}, "The outputs are: y"),
        ({"workspace": "lots"}, "no size"),
    ],
)
def test_wrong_option_names_what_is_right(check, tmp_path, options, words):
    with pytest.raises(TriageError, match=words):
        check(saved(tmp_path, PAIR), **options)


def test_inputs_of_the_wrong_type(check, tmp_path):
    np.savez(tmp_path / "inputs.npz", x=np.ones((2, 4)))
    with pytest.raises(TriageError, match=r"as float64, but the model takes x float32\[n,4\]"):
        check(saved(tmp_path, PAIR), inputs=tmp_path / "inputs.npz")


def test_pickled_inputs_are_never_loaded(check, tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return (tmp_path / "unpickled").mkdir, ()

    np.savez(tmp_path / "inputs.npz", x=np.array([MakesFolder()]))
    with pytest.raises(TriageError, match="pickled"):
        check(saved(tmp_path, PAIR), inputs=tmp_path / "inputs.npz")
    assert not (tmp_path / "unpickled").exists()


def test_zip_that_holds_no_arrays(check, tmp_path):
    with zipfile.ZipFile(tmp_path / "inputs.pt", "w") as archive:
        archive.writestr("x", "text")
    with pytest.raises(TriageError, match=r"no \.npz archive"):
        check(saved(tmp_path, PAIR), inputs=tmp_path / "inputs.pt")
