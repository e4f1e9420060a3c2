"""Sharing jobs among workers."""

from __future__ import annotations

import contextlib
import tempfile
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, as_completed

from triage.gate.checker import Job
from triage.gate.worker import Worker


def share_out(jobs: Iterable[Job], count: int, work: Callable[[Worker, Job], None]) -> None:
    waiting = deque(jobs)

    def drain(worker: Worker) -> None:
        with contextlib.closing(worker):
            while True:
                try:
                    job = waiting.popleft()
                except IndexError:
                    return
                work(worker, job)

    scratch = tempfile.TemporaryDirectory(prefix="trt-triage-", ignore_cleanup_errors=True)
    with scratch, ThreadPoolExecutor(count, thread_name_prefix="worker") as threads:
        workers = [Worker(scratch.name) for _ in range(count)]
        try:
            for done in as_completed([threads.submit(drain, worker) for worker in workers]):
                done.result()
        finally:
            waiting.clear()
            for worker in workers:
                worker.stop()
