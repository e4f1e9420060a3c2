"""Flags as trtexec and Polygraphy spell them, so that a command line can be pasted."""

from __future__ import annotations

import os
import re

_ALIASES = {
    **dict.fromkeys(("--shapes", "--optShapes", "--opt-shape", "--input-shapes", "--trt-opt-shapes"), "--shape"),
    **dict.fromkeys(("--minShapes", "--min-shapes", "--trt-min-shapes"), "--min-shape"),
    **dict.fromkeys(("--maxShapes", "--max-shapes", "--trt-max-shapes"), "--max-shape"),
    **dict.fromkeys(("--plugins", "--staticPlugins"), "--plugin"),
    **dict.fromkeys(("--builderOptimizationLevel", "--builder-optimization-level"), "--optimization-level"),
    "--load-inputs": "--inputs",
    "--noTF32": "--no-tf32",
}
_TAKING_SEVERAL = ("--shape", "--min-shape", "--max-shape", "--value", "--atol", "--rtol")
_NAMED_NUMBERS = re.compile(r":\[?[-+\d.,ex ]*\]?,?$")


def own_spelling(arguments: list[str]) -> list[str]:
    """Renames the aliases, and repeats a flag for each of Polygraphy's `--flag x:[1,3] y:[1,5]`."""
    spelled: list[str] = []
    last_flag = None
    for index, argument in enumerate(arguments):
        if argument == "--":
            return spelled + arguments[index:]
        if argument.startswith("-"):
            name, equals, value = argument.partition("=")
            last_flag = _ALIASES.get(name, name)
            spelled.append(last_flag + equals + value)
        elif last_flag in _TAKING_SEVERAL and spelled[-1] != last_flag and _is_named_value(argument):
            spelled += [last_flag, argument]
        else:
            last_flag = last_flag if spelled[-1:] == [last_flag] else None
            spelled.append(argument)
    return spelled


def _is_named_value(argument: str) -> bool:
    return bool(_NAMED_NUMBERS.search(argument)) and not os.path.lexists(argument)
