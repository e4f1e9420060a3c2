"""The GPU as the driver reports it, and the CUDA runtime that pip installed."""

from __future__ import annotations

import ctypes
import os
import sys
from pathlib import Path
from typing import Any

_CAPABILITY_MAJOR, _CAPABILITY_MINOR = 75, 76


def probe_gpu() -> dict[str, Any]:
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return {"gpu": None, "gpu_problem": "no NVIDIA driver was found"}
    device, major, minor, version = (ctypes.c_int() for _ in range(4))
    status = driver.cuInit(0) or driver.cuDeviceGet(ctypes.byref(device), 0)
    if status:
        return {"gpu": None, "gpu_problem": f"the NVIDIA driver found no usable GPU (CUDA error {status})"}
    name = ctypes.create_string_buffer(256)
    driver.cuDeviceGetName(name, len(name), device)
    driver.cuDeviceGetAttribute(ctypes.byref(major), _CAPABILITY_MAJOR, device)
    driver.cuDeviceGetAttribute(ctypes.byref(minor), _CAPABILITY_MINOR, device)
    driver.cuDriverGetVersion(ctypes.byref(version))
    return {
        "gpu": name.value.decode(),
        "sm": f"{major.value}.{minor.value}",
        "driver_cuda": f"{version.value // 1000}.{version.value % 1000 // 10}",
    }


def load_runtime() -> str | None:
    """Loads the CUDA 13 wheel's runtime, whose folder neither TensorRT-RTX nor Polygraphy searches."""
    windows = sys.platform == "win32"
    pattern = "nvidia/cu13/bin/**/cudart64_*.dll" if windows else "nvidia/cu13/lib/libcudart.so.*"
    library = next((found for entry in sys.path for found in Path(entry).glob(pattern)), None)
    if library is None:
        return None
    ctypes.CDLL(str(library), ctypes.RTLD_GLOBAL)
    search_path = "PATH" if windows else "LD_LIBRARY_PATH"  # where Polygraphy looks
    os.environ[search_path] = os.pathsep.join(filter(None, (str(library.parent), os.environ.get(search_path))))
    return library.name
