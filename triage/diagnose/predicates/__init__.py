"""Graph conditions that need code. Every module here is loaded, so a new predicate is one function."""

from __future__ import annotations

import functools
import importlib
import pkgutil
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

from triage.diagnose.subject import Subject

if TYPE_CHECKING:
    import onnx_ir as ir

# Returning text means true, and the text becomes a fact of the finding.
Predicate = Callable[["ir.Node", Subject], bool | str | None]
_P = TypeVar("_P", bound=Predicate)
_REGISTRY: dict[str, Predicate] = {}


class Possible(str):
    """A fact that holds only at some shapes or values, so that predicting from it is a warning."""


def predicate(function: _P) -> _P:
    """Registers a function under its own name."""
    _REGISTRY[function.__name__] = function
    return function


@functools.cache
def predicates() -> dict[str, Predicate]:
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    return _REGISTRY
