import shutil
import subprocess
import sys

import pytest

from tests.models import EXAMPLES, saved

ROOT = EXAMPLES.parent
PASSING = "g (float[2,3] x) => (float[2,3] y) { y = Relu(x) }"


def command(*arguments):
    return [sys.executable, "-m", "triage", *map(str, arguments)]


def cli(*arguments, **options):
    return subprocess.run(command(*arguments), capture_output=True, encoding="utf-8", check=False, **options)


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A repository with one model that builds and one that does not."""
    (tmp_path / ".git").mkdir()
    (tmp_path / "models").mkdir()
    saved(tmp_path / "models", PASSING, name="good é.onnx")
    shutil.copy(EXAMPLES / "col2im.onnxtxt", tmp_path / "models")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=":")
    return tmp_path
