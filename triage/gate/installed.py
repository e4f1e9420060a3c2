"""Which libraries an interpreter would use, from file names alone, since importing them takes seconds.

Also runs as a script in the interpreter of --python, so it keeps to Python 3.8 and the standard library.
"""

from __future__ import annotations

import contextlib
import os
import platform
import re
import sys

_PACKAGES = re.compile(r"(tensorrt|onnx|polygraphy|numpy|protobuf|ml_dtypes|nvidia|cuda|sympy)", re.IGNORECASE)
_LIBRARIES = re.compile(r"(lib)?(nvinfer|nvonnxparser|tensorrt|cudnn|cublas|cudart)")
_VARIABLES = re.compile(r"CUDA_|NVIDIA_TF32|LD_PRELOAD|ORT_|TRT_(?!TRIAGE)|POLYGRAPHY_|__LUNOWUD")


def describe_installation() -> list[str]:
    search_path = os.environ.get("PATH" if sys.platform == "win32" else "LD_LIBRARY_PATH", "")
    libraries = [*search_path.split(os.pathsep), f"/usr/lib/{platform.machine()}-linux-gnu", "/usr/lib64"]
    variables = sorted(f"{name}={value}" for name, value in os.environ.items() if _VARIABLES.match(name))
    return [
        sys.version,
        platform.machine(),
        *variables,
        *_names(sys.path[1:], _PACKAGES),
        *_names(libraries, _LIBRARIES),
    ]


def _names(folders: list[str], pattern: re.Pattern[str]) -> list[str]:
    names = []
    for folder in folders:
        with contextlib.suppress(OSError):
            names += sorted(filter(pattern.match, os.listdir(folder)))  # noqa: PTH208
    return names


if __name__ == "__main__":
    print(ascii(describe_installation()))
