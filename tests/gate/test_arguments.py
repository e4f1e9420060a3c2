"""The command line, up to where TensorRT would start."""

import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from tests.report.samples import built, failed
from triage import __version__
from triage.cli.app import app
from triage.cli.spellings import own_spelling
from triage.gate.config import load_config
from triage.gate.discover import find_models, take_shard
from triage.report import saved

pytestmark = pytest.mark.usefixtures("project")


def invoke(line):
    return CliRunner().invoke(app, line.split())


def write_shard(name, index, *results, models="same"):
    Path(name).write_text(saved.render(results, saved.Shard(index, 3, models)))


def test_version():
    assert invoke("--version").stdout == f"trt-triage {__version__}\n"


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("--minShapes=x:1x3,y:1 --noTF32 m.onnx", "--min-shape=x:1x3,y:1 --no-tf32 m.onnx"),
        ("--trt-max-shapes x:[1,3] y:0:[5] m.onnx", "--max-shape x:[1,3] --max-shape y:0:[5] m.onnx"),
        ("--atol a:1e-3 b:0.1 --fp16 c:1", "--atol a:1e-3 --atol b:0.1 --fp16 c:1"),
        ("--shape x:1 -- --shapes", "--shape x:1 -- --shapes"),
    ],
)
def test_trtexec_and_polygraphy_spellings(typed, meant):
    assert own_spelling(typed.split()) == meant.split()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("check absent.onnx", "absent.onnx does not exist"),
        ("check models .git", "No model"),
        ("check models --format pdf", "Choose from text, json"),
        ("check models --save out.pdf", "names no format"),
        ("check models --save json:models/col2im.onnxtxt", "not a model"),
        ("check models --save models/col2im.onnxtxt/r.json", "Cannot write"),
        ("check models --shard 0/2", "K from 1 to N"),
        ("check models --jobs 0", "--jobs must be from 1"),
        ("check models --timeout 0", "--timeout must be from"),
        ("check models --fail-on note", "--fail-on is error or warning"),
        ("check models --target 99", "no TensorRT release"),
        ("check models --baseline absent.json", "Cannot read absent.json"),
        ("check models --config absent.toml", "Cannot read absent.toml"),
        ("report models/col2im.onnxtxt", "no JSON report"),
    ],
)
def test_wrong_usage_is_one_line_and_exit_2(line, cause):
    ran = invoke(line)
    assert (ran.exit_code, ran.stdout, ran.stderr.count("\n")) == (2, "", 1)
    assert cause in ran.stderr


def test_folders_are_searched_for_the_projects_own_models():
    for name in ("models/deep/A.ONNX", "models/._a.onnx", ".venv/a.onnx", "env/site-packages/a.onnx", "old/a.onnx"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).touch()
    Path("models/loop").symlink_to(Path.cwd())
    Path("trt-triage.toml").write_text("exclude = ['old']")
    found = find_models([Path(), Path("models/col2im.onnxtxt").absolute()], load_config())
    assert list(map(str, found)) == ["models/col2im.onnxtxt", "models/good é.onnx", "models/deep/A.ONNX"]


def test_shards_cover_each_model_once_in_whatever_order_they_were_named():
    models = [Path(f"{index}.onnx") for index in range(7)]
    shares = [take_shard(order, f"{index}/3") for index, order in enumerate((models, models[::-1], models), 1)]
    assert sorted(model for share, _ in shares for model in share) == models
    assert len({shard.models for _, shard in shares}) == 1


def test_report_merges_shards_into_several_formats():
    write_shard("1.json", 1, failed())
    write_shard("2.json", 2, built())
    assert invoke("check models --shard 3/3 --save 3.json").exit_code == 0
    assert "different runs" in invoke("report 1.json 2.json 3.json").stderr
    write_shard("3.json", 3)
    ran = invoke("report 1.json 2.json 3.json --format json --save out/r.xml --save markdown:summary")
    assert ran.exit_code == 1
    assert [result["model"] for result in json.loads(ran.stdout)["results"]] == ["cnn.onnx", "volo.onnx"]
    assert 'failures="1"' in Path("out/r.xml").read_text()
    assert Path("summary").read_text().startswith("## trt-triage: 2 models")


@pytest.mark.parametrize(("second", "cause"), [(3, "Shard 2/3 is missing"), (1, "both shard 1/3")])
def test_an_incomplete_set_of_shards_never_looks_like_a_pass(second, cause):
    write_shard("a.json", 1, built())
    write_shard("b.json", second, built("other.onnx"))
    ran = invoke("report a.json b.json --format junit")
    assert ran.exit_code == 2
    assert cause in ran.stderr
    assert 'errors="1"' in ran.stdout


def test_report_keeps_the_saved_judgement_unless_told_otherwise():
    Path("r.json").write_text(saved.render([failed()]))
    assert invoke("report r.json --baseline r.json --save judged.json").exit_code == 0
    assert [invoke(f"report judged.json {flags}").exit_code for flags in ("", "--fail-on error")] == [0, 1]
