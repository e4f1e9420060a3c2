"""Names in a model and lines in a log are untrusted. Every format passes them through here first."""

from __future__ import annotations

import re

# Control characters, line separators, marks that reorder text, and what XML or UTF-8 cannot hold.
_HIDDEN = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def visible(text: str) -> str:
    """One line, with every character that a terminal or a parser would act on spelled out."""
    return _HIDDEN.sub(lambda found: ascii(found[0])[1:-1], text)


def visible_lines(text: str) -> list[str]:
    return [visible(line) for line in text.rstrip("\n").split("\n")]


def shorten(text: str, limit: int) -> str:
    """Keeps both ends, since TensorRT puts the place first and the cause last."""
    if len(text) <= limit:
        return text
    kept = (limit - 3) // 2
    return f"{text[:kept]}...{text[-kept:]}"


def ticks(text: str, least: int) -> str:
    """More backticks than any run in the text, so that nothing in it can close a Markdown span or fence."""
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def fenced(text: str) -> str:
    fence = ticks(text, 3)
    return f"{fence}text\n{text}\n{fence}"
