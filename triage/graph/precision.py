"""The layers that must stay in FP32 under the FP16 flag. ONNX cannot say that, so the model's metadata does."""

from __future__ import annotations

from collections.abc import Iterable

import onnx_ir as ir

_KEY = "trt-triage.fp32_layers"


def fp32_layers(model: ir.Model) -> list[str]:
    return model.metadata_props.get(_KEY, "").splitlines()


def add_fp32_layers(model: ir.Model, names: Iterable[str]) -> None:
    model.metadata_props[_KEY] = "\n".join(dict.fromkeys([*fp32_layers(model), *names]))
