"""SARIF 2.1.0, for code scanning. A result points at the PyTorch source line, or else at the model."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

from triage import __version__
from triage.report import wording
from triage.report.escape import shorten, visible, visible_lines
from triage.report.problems import Problem, is_absolute, local_path, problems
from triage.results import Result

_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"
_MOST_NODES = 20
_LONGEST_LINE = 600


def render(results: Sequence[Result]) -> str:
    found = list(problems(results))
    rules = {rule: index for index, rule in enumerate(sorted({problem.finding.rule for problem in found}))}
    driver = {"name": "trt-triage", "version": __version__, "rules": [_rule(rule) for rule in rules]}
    run = {
        "tool": {"driver": driver},
        "invocations": [{"executionSuccessful": all(result.error is None for result in results)}],
        "results": [_result(problem, rules[problem.finding.rule]) for problem in found],
    }
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2) + "\n"


def _rule(rule: str) -> dict[str, Any]:
    return {"id": rule, "shortDescription": {"text": rule.replace("-", " ").capitalize() or "Finding"}}


def _result(problem: Problem, rule_index: int) -> dict[str, Any]:
    result, finding = problem.result, problem.finding
    lines = [f"{wording.title(result)}: {wording.message(finding)}"]
    lines += [f"TensorRT said: {shorten(line, _LONGEST_LINE)}" for line in finding.lines[:3]]
    lines += [*finding.facts, *(f"Help: {advice}" for advice in finding.advice)]
    location = _location(problem.file, problem.line) if problem.file else {}
    if nodes := dict.fromkeys((visible(node.name), visible(node.op)) for node in finding.nodes[:_MOST_NODES]):
        location["logicalLocations"] = [
            {"name": name, "kind": "element", "properties": {"op": op}} for name, op in nodes
        ]
    # No node name, so that an alert survives a new export.
    identity = json.dumps([wording.title(result), finding.rule, sorted({node.op for node in finding.nodes})])
    entry = {
        "ruleId": finding.rule,
        "ruleIndex": rule_index,
        "level": finding.severity,
        "message": {"text": "\n".join(_plain(line) for text in lines for line in visible_lines(text))},
        "locations": [location] if location else [],
        "partialFingerprints": {"trtTriage/v1": hashlib.sha256(identity.encode()).hexdigest()},
    }
    if problem.line and result.model:
        entry["relatedLocations"] = [_location(local_path(result.model), None)]
    if finding.known:
        entry["suppressions"] = [{"kind": "external", "justification": "In the baseline."}]
    return entry


def _plain(line: str) -> str:
    """SARIF reads `[text](target)` as a link and `{0}` as a placeholder."""
    return line.replace("](", "] (").replace("{", "{{").replace("}", "}}")


def _location(path: str, line: int | None) -> dict[str, Any]:
    absolute = is_absolute(path)
    uri = quote(path, safe="/:" if absolute else "/", errors="backslashreplace")
    artifact = {"uri": f"file:///{uri.lstrip('/')}" if absolute else uri}
    return {"physicalLocation": {"artifactLocation": artifact, "region": {"startLine": line or 1}}}
