"""Writing models: for the user, and as scratch files for the child processes."""

from __future__ import annotations

import os
from pathlib import Path

import onnx_ir as ir

from triage.errors import TriageError
from triage.files import replacing
from triage.graph.load import weights_folder
from triage.runners.messages import ModelFile


def write_scratch(model: ir.Model, path: Path) -> ModelFile:
    """External weights stay where they are, so an attempt never copies them."""
    try:
        path.write_bytes(ir.to_proto(model).SerializeToString())
    except OSError as error:
        raise TriageError(f"Cannot write {path}: {error.strerror}. Free some space, or set TMPDIR.") from error
    return ModelFile(path, weights_folder(model) or path.parent)


def save_model(model: ir.Model, path: Path) -> None:
    """Atomic. A model with external weights gets its own data file beside it."""
    if weights_folder(model) is None:
        with replacing(path) as draft:
            ir.save(model, draft, format="onnxtxt" if path.suffix == ".onnxtxt" else "protobuf")
        return
    data = path.with_name(f"{path.name}.data")
    if data.exists():
        # The model that is being replaced must stay whole until the new one is in place.
        data = path.with_name(f"{path.name}.{os.urandom(4).hex()}.data")
    with replacing(path) as draft:
        try:
            ir.save(model, draft, format="protobuf", external_data=data.name)
        except BaseException:
            data.unlink(missing_ok=True)
            raise
