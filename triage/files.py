"""Writing a user's file so that a failure or a kill leaves the old one whole."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from triage.errors import TriageError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a path to write beside `path`, which takes its place only if the block succeeds."""
    draft = path.with_name(f".{path.name[:100]}.{os.urandom(4).hex()}.part")
    try:
        try:
            yield draft
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise TriageError(f"Cannot write {path}: {error.strerror or error}. Choose another place.") from error
