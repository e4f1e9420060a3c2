"""Folds constants with Polygraphy, which runs ONNX Runtime to do it."""

from __future__ import annotations

from typing import Any

import numpy as np
import onnx
from polygraphy.backend.onnx import fold_constants


class Runner:
    def fold(self, model: np.ndarray, size_limit: int) -> dict[str, Any]:
        # Polygraphy's shape inference is what leaves files in the working directory; the caller infers instead.
        folded = fold_constants(
            onnx.load_from_string(model.tobytes()),
            do_shape_inference=False,
            partitioning="recursive",
            size_threshold=size_limit,
        )
        weights = onnx.GraphProto(initializer=folded.graph.initializer)
        return {"ok": True, "weights": np.frombuffer(weights.SerializeToString(), np.uint8)}
