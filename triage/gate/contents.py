"""A file's digest and the external data that it names, found without onnx."""

from __future__ import annotations

import contextlib
import hashlib
import mmap
import os
import re
from pathlib import Path

# An external_data entry as protobuf writes it: the key "location", then the tag of the value.
_BINARY_LOCATION = b"\x0a\x08location\x12"
_TEXT_LOCATION = re.compile(r'"location"\s*:\s*"([^"]*)"')
_CHUNK = 2**20


def digest(path: Path) -> str:
    hashed = hashlib.sha256()
    with path.open("rb") as file:
        while chunk := file.read(_CHUNK):
            hashed.update(chunk)
    return hashed.hexdigest()


def external_files(model: Path) -> list[Path]:
    """Every file that may hold this model's weights. One too many only costs its digest."""
    if model.suffix.lower() == ".onnxtxt":
        import webencodings

        names = set(_TEXT_LOCATION.findall(webencodings.decode(model.read_bytes(), "utf-8")[0]))
    else:
        names = _binary_locations(model)
    # A path that leaves the model's folder is refused at the load stage, so it is not opened here either.
    inside = (name for name in sorted(names) if not Path(name).is_absolute() and ".." not in Path(name).parts)
    return [model.parent / name for name in inside if "\0" not in name]


def _binary_locations(model: Path) -> set[str]:
    names = set()
    with (
        contextlib.suppress(ValueError, IndexError),  # empty, or cut short
        model.open("rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data,
    ):
        at = 0
        while (at := data.find(_BINARY_LOCATION, at)) >= 0:
            at += len(_BINARY_LOCATION) + 1
            length = data[at - 1]
            if length >= 128:  # a varint; two bytes hold the length of any path
                length, at = length - 128 + (data[at] << 7), at + 1
            names.add(os.fsdecode(data[at : at + length]))
    return names
