"""The JSON Schema of the report, from the classes that write it. `python -m triage.report.schema` prints it."""

from __future__ import annotations

import json
import types
from typing import Any, Literal, Union, get_args, get_origin

from triage.report.saved import SCHEMA, Report, field_types, required_fields

_PLAIN = {str: "string", int: "integer", float: "number", bool: "boolean", type(None): "null"}


def report_schema() -> dict[str, Any]:
    """Objects stay open, since a later release may add fields without changing `schema`."""
    definitions: dict[str, Any] = {}
    _describe(Report, definitions)
    root = definitions.pop("Report")
    root["properties"]["schema"] = {"const": SCHEMA}
    heading = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "trt-triage report"}
    return {**heading, **root, "$defs": dict(sorted(definitions.items()))}


def _describe(kind: Any, definitions: dict[str, Any]) -> dict[str, Any]:
    origin, options = get_origin(kind), get_args(kind)
    if kind in _PLAIN:
        return {"type": _PLAIN[kind]}
    if origin in (Union, types.UnionType):
        if all(option in _PLAIN for option in options):
            return {"type": [_PLAIN[option] for option in options]}
        return {"anyOf": [_describe(option, definitions) for option in options]}
    if origin is Literal:
        return {"enum": list(options)}
    if origin is list:
        return {"type": "array", "items": _describe(options[0], definitions)}
    properties = {name: _describe(each, definitions) for name, each in field_types(kind).items()}
    definitions[kind.__name__] = {"type": "object", "required": required_fields(kind), "properties": properties}
    return {"$ref": f"#/$defs/{kind.__name__}"}


if __name__ == "__main__":
    print(json.dumps(report_schema(), indent=2))
