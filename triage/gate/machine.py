"""The GPU, the cores and the memory that a run may use."""

from __future__ import annotations

import contextlib
import functools
import os
from pathlib import Path

_DRIVER = Path("/proc/driver/nvidia")
_MOST_JOBS = 8
_WORKER_BYTES = 2**30
_COPIES_OF_A_MODEL = 8  # in the worker, ONNX Runtime, the parser and the engine


@functools.cache
def gpu() -> str | None:
    """Names the GPU and its driver. Starting CUDA is slow, so the driver's own files answer where they can."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return None
    with contextlib.suppress(OSError):
        cards = [path.read_text().partition("\n")[0] for path in sorted(_DRIVER.glob("gpus/*/information"))]
        devices = sorted(path.name for path in Path("/dev").glob("nvidia[0-9]*")) if cards else []
        if devices:
            return " ".join([*cards, *devices, (_DRIVER / "version").read_text()])
    from triage.runners.child.cuda import probe_gpu

    found = probe_gpu()
    return str(found) if found["gpu"] else None


def default_jobs(largest_model_bytes: int) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    limits = [cores, _MOST_JOBS]
    memory = []
    with contextlib.suppress(AttributeError, ValueError, OSError):
        memory.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
        memory.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))  # a container's share
    limits += [size // (_WORKER_BYTES + _COPIES_OF_A_MODEL * largest_model_bytes) for size in memory]
    return max(1, min(limits))
