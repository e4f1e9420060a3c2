"""Settings from trt-triage.toml or pyproject.toml, with sections for the models that a glob matches."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from triage.errors import TriageError
from triage.settings import Settings

Values = dict[str, Any]

MAX_BYTES = 4 * 2**20
_TYPES = {each.name: str(each.type).removesuffix(" | None") for each in fields(Settings)}
_RUN_TYPES = {"require": "str", "fail_on": "str", "baseline": "str", "jobs": "int", "exclude": "tuple[str, ...]"}
_CHOICES = {
    "require": ("built", "verified"),
    "fail_on": ("error", "warning"),
    "tensorrt": ("auto", "classic", "rtx"),
    "reference": ("cpu", "cuda"),
}
_WANTED = {"bool": "true or false", "int": "a whole number", "float": "a number", "str": "text in quotes"}
_LEAST = {"jobs": 1, "seed": 0, "budget": 0, "timeout": 0.001, "optimization_level": 0}
_PATHS = ("inputs", "plugin", "rules", "baseline", "python")
_ADDING_UP = ("ignore", "rules")


@dataclass
class Config:
    folder: Path = Path()
    settings: Values = field(default_factory=dict)
    run: Values = field(default_factory=dict)  # what concerns the whole run, not one model
    sections: dict[str, Values] = field(default_factory=dict)

    def settings_for(self, model: Path | None, flags: Mapping[str, Any]) -> Settings:
        """Flags win over sections, a later section over an earlier one, and those over the top level."""
        matching = [values for glob, values in self.sections.items() if model and self._matches(glob, model)]
        merged: Values = {}
        for layer in (self.settings, *matching, flags):
            for key, value in layer.items():
                merged[key] = tuple(dict.fromkeys((*merged.get(key, ()), *value))) if key in _ADDING_UP else value
        return Settings(**merged)

    def excludes(self, path: Path) -> bool:
        return any(self._matches(glob, path) for glob in self.run.get("exclude", ()))

    def _matches(self, glob: str, path: Path) -> bool:
        """As in .gitignore: a glob without a slash matches at any depth, and a folder matches all that it holds."""
        glob = glob.replace("\\", "/").rstrip("/")
        start = Path("/") if glob.startswith("/") and path.absolute().match(glob) else self.folder
        wanted = [part for part in glob.split("/") if part not in ("", ".")]
        parts = Path(os.path.relpath(path, start)).parts
        return _match([*wanted, "**"] if "/" in glob else ["**", *wanted, "**"], parts)


def _match(globs: list[str], parts: tuple[str, ...]) -> bool:
    reached = {0}
    for glob in globs:
        if glob == "**" and reached:
            reached = set(range(min(reached), len(parts) + 1))
        else:
            reached = {
                at + 1 for at in reached if at < len(parts) and (glob == parts[at] or fnmatchcase(parts[at], glob))
            }
    return len(parts) in reached


def load_config(path: Path | None = None) -> Config:
    """The given file, or the nearest one from the working directory up to the root of its repository."""
    if path is not None:
        table = _read(path)
        if table is None:
            raise TriageError(f"{path} has no [tool.trt-triage] table. Add one, or drop --config.")
        return _config(table, path)
    for folder in (Path.cwd(), *Path.cwd().parents):
        for candidate in (folder / "trt-triage.toml", folder / "pyproject.toml"):
            if candidate.is_file() and (table := _read(nearby := Path(os.path.relpath(candidate)))) is not None:
                return _config(table, nearby)
        if (folder / ".git").exists():
            break
    return Config()


def _read(path: Path) -> Values | None:
    import webencodings

    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise TriageError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    if len(data) > MAX_BYTES:
        raise TriageError(f"{path} is larger than {MAX_BYTES // 2**20} MiB, the limit for a config file.")
    text = webencodings.decode(data, "utf-8")[0]
    shared = path.name == "pyproject.toml"
    if shared and not re.search("tool.*trt[-_]triage|trt[-_]triage[ .]*=", text):
        return None
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib
    try:
        document = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise TriageError(f"{path} is not valid TOML: {error}. Correct that line.") from error
    tools = document.get("tool")
    if isinstance(tools, dict) and (table := tools.get("trt-triage", tools.get("trt_triage"))) is not None:
        # Keys beside the table in a file of our own are then reported, not dropped.
        return _table(table, str(path)) if shared or len(document) == 1 else document
    return None if shared else document


def _config(table: Values, path: Path) -> Config:
    sections = _table(table.pop("models", {}), f"{path}: models")
    values = _values(table, {**_TYPES, **_RUN_TYPES, "models": "table"}, str(path), path.parent)
    config = Config(path.parent, {key: value for key, value in values.items() if key in _TYPES})
    config.run = {key: value for key, value in values.items() if key in _RUN_TYPES}
    for glob, section in sections.items():
        place = f'{path}, [models."{glob}"]'
        config.sections[glob] = _values(_table(section, place), _TYPES, place, path.parent)
    return config


def _table(value: Any, place: str) -> Values:
    if not isinstance(value, dict):
        raise TriageError(f'{place} must be a table. Write a section for some models as [models."export/*.onnx"].')
    return value


def _values(table: Values, types: Mapping[str, str], place: str, folder: Path) -> Values:
    values = {}
    for typed, value in table.items():
        key = typed.replace("-", "_")
        if key not in types:
            raise TriageError(f"{place}: unknown key {typed!r}. {_hint(key, types)}")
        value = checked(key, _converted(value, types[key], f"{place}: {typed}"), f"{place}: {typed}")
        if key in _PATHS and (key != "python" or "/" in value or "\\" in value):  # a bare command is found on PATH
            value = _beside(folder, value) if isinstance(value, str) else tuple(_beside(folder, each) for each in value)
        values[key] = value
    return values


def _beside(folder: Path, path: str) -> str:
    joined = folder / os.path.expanduser(path.replace("\\", "/"))  # noqa: PTH111 - Path's raises on ~unknown
    return str(joined) if len(joined.parts) > 1 or not path.startswith("./") else path


def _hint(key: str, known: Iterable[str]) -> str:
    import difflib

    if key in _RUN_TYPES:
        return "It applies to the whole run, so move it above the first [models] section."
    if key in ("onnx", "onnxtxt"):
        return 'Put the file name in quotes: [models."name.onnx"].'
    names = [name.replace("_", "-") for name in known]
    nearest = difflib.get_close_matches(key.lower().replace("_", "-"), names, 1)
    return f"Did you mean {nearest[0]!r}?" if nearest else f"The keys are {', '.join(names)}."


def _converted(value: Any, kind: str, place: str) -> Any:
    if kind.startswith("tuple"):
        if isinstance(value, dict):  # shape = {x = [1, 3, 224, 224]}
            return tuple(f"{name}:{str(item).replace(' ', '')}" for name, item in value.items())
        return tuple(_converted(item, "str", place) for item in (value if isinstance(value, list) else [value]))
    if kind == "str" and type(value) is float and place.endswith("target"):
        raise TriageError(f'{place} must be in quotes, such as "10.10", which TOML would read as the number 10.1.')
    if kind == "str" and type(value) in (int, float):
        return str(value)
    if kind == "float" and type(value) is int:
        return float(value)
    if type(value).__name__ != kind or "\0" in str(value):
        raise TriageError(f"{place} must be {_WANTED[kind]}, not {value!r}.")
    return value


def checked(key: str, value: Any, place: str) -> Any:
    """Refuses what no model could be checked with, whether it comes from a flag or a file."""
    if key in _CHOICES:
        if value.lower() not in _CHOICES[key]:
            raise TriageError(f"{place} is {' or '.join(_CHOICES[key])}, not {value!r}.")
        return value.lower()
    if key in _LEAST and not _LEAST[key] <= value < 2**32:
        raise TriageError(f"{place} must be from {_LEAST[key]} to {2**32 - 1}, not {value}.")
    if key == "target":
        from triage.releases import Release

        try:
            Release.parse(value)
        except TriageError as error:
            raise TriageError(f"{place}: {error}") from error
    return value


def settings_from(options: Mapping[str, Any]) -> Settings:
    """The Python API's keyword arguments, which take the forms that the config file's keys do."""

    def plain(value: Any) -> Any:
        if isinstance(value, Mapping):
            return {name: list(item) if isinstance(item, Iterable) else item for name, item in value.items()}
        if isinstance(value, list | tuple | set):
            return [plain(item) for item in value]
        return os.fspath(value) if isinstance(value, os.PathLike) else value

    given = {key: plain(value) for key, value in options.items() if value is not None}
    return Settings(**_values(given, _TYPES, "Options", Path()))
