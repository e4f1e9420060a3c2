"""Calling ONNX Runtime, or ONNX's evaluator, in its child process."""

from __future__ import annotations

import threading

from triage.errors import TriageError
from triage.runners.messages import Feed, ModelFile, Outcome
from triage.runners.process import Child, child_command

_START_TIMEOUT = 120


class Reference:
    """Holds one loaded model at a time. It loads that model again if a run has crashed the child."""

    def __init__(self, device: str = "cpu") -> None:
        if device not in ("cpu", "cuda"):
            raise TriageError(f"--reference is cpu or cuda, not {device!r}.")
        self._device = device
        self._child = Child(child_command("reference_runner"))
        self._started: Outcome | None = None
        self._loaded: tuple[ModelFile, bool] | None = None
        self._starting = threading.Lock()

    @property
    def version(self) -> str:
        return (self._started or self._start()).reply["version"]

    @property
    def providers(self) -> list[str]:
        return (self._started or self._start()).reply["providers"]

    def load(self, file: ModelFile, timeout: float, evaluator: bool = False) -> Outcome:
        self._start()
        self._loaded = (file, evaluator)
        place = {"path": str(file.path), "weights_folder": str(file.weights_folder)}
        if evaluator:
            return self._child.call("load_evaluator", timeout, **place)
        outcome = self._child.call("load", timeout, device=self._device, **place)
        cuda_failed = self._device == "cuda" and "cuda" in (outcome.error or "").lower()
        if outcome.reply.get("no_device") or cuda_failed:
            raise TriageError(
                f"ONNX Runtime cannot use CUDA here ({outcome.error or 'its CUDA provider did not load'}). "
                "It needs a GPU and `pip install 'onnxruntime-gpu[cuda,cudnn]'`; or drop --reference cuda."
            )
        return outcome

    def run(self, feed: Feed, timeout: float) -> Outcome:
        if not self._child.running and self._loaded is not None:
            file, evaluator = self._loaded
            if not (loaded := self.load(file, timeout, evaluator)).ok:
                return loaded
        return self._child.call("run", timeout, feed=feed)

    def passes_checker(self, file: ModelFile, timeout: float) -> bool:
        self._start()
        return self._child.call("check", timeout, path=str(file.path)).ok

    def cancel(self) -> None:
        """Ends the call in progress, from another thread. A child that is still starting may finish that."""
        with self._starting:
            self._child.kill()

    def stop(self) -> None:
        self._child.stop()

    def close(self) -> None:
        self._child.close()

    def _start(self) -> Outcome:
        with self._starting:
            if self._started is None or not self._child.running:
                self._child.close()
                started = self._child.call("start", _START_TIMEOUT)
                if not started.ok:
                    cause = started.error or " ".join(started.log[-1:])
                    raise TriageError(f"ONNX Runtime did not start ({cause}). Install it again.")
                self._started = started
            return self._started
