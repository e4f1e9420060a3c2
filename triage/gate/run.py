"""A run over many models: cached results first, then the rest in parallel."""

from __future__ import annotations

import contextlib
import itertools
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol

from triage.gate import machine
from triage.gate.cache import Cache
from triage.gate.checker import Checker, Job
from triage.report import wording
from triage.results import Result

if TYPE_CHECKING:
    from triage.gate.worker import Worker


class Watcher(Protocol):
    def __call__(self, stage: str, model: str = "") -> None: ...

    def finished(self, model: str, line: str | None) -> None: ...


def check_all(jobs: Sequence[Job], workers: int | None, cache: Cache | None, watcher: Watcher) -> list[Result]:
    """One result a job, in the jobs' order."""
    keys = {job: cache.key(job.model, job.settings) for job in jobs} if cache else {}
    results = {job: found for job, key in keys.items() if cache and key and (found := cache.get(key))}
    waiting = [job for job in dict.fromkeys(jobs) if job not in results]
    done = itertools.count(len(results) + 1)
    several_pythons = len({job.model for job in jobs}) < len(jobs)

    def work(checker: Checker | Worker, job: Job) -> None:
        name = f"{job.model} on {job.settings.python}" if several_pythons else str(job.model)
        result = results[job] = checker.check(job, lambda stage: watcher(stage, name))
        # An export that rewrote a file meanwhile leaves no way to tell which version was checked.
        if cache and (key := keys[job]) and key == cache.key(job.model, job.settings):
            cache.put(key, result)
        line = f"[{next(done)}/{len(jobs)}] {name}: {result.error or wording.outcome(result)}"
        watcher.finished(name, line if len(jobs) > 1 else None)

    if len(jobs) == len(waiting) == 1:
        with contextlib.closing(Checker()) as checker:
            work(checker, jobs[0])
    elif waiting:
        from triage.gate.pool import share_out

        sizes = {job: os.lstat(job.model).st_size for job in waiting}
        count = min(workers or machine.default_jobs(max(sizes.values())), len(waiting))
        if count > 1 and machine.gpu():
            # Builds that share a GPU run out of its memory, and mistime each other's kernels.
            watcher.finished("", "Models take turns on the GPU, whatever --jobs says." if workers else None)
            count = 1
        share_out(sorted(waiting, key=lambda job: (job.children, -sizes[job])), count, work)
    for job, result in results.items():
        result.python = job.settings.python if several_pythons else None
    return [results[job] for job in jobs]
