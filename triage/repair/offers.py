"""The advice to run `trt-triage fix`, given only where a rewrite's preconditions hold."""

from __future__ import annotations

import shlex
from collections.abc import Iterable, Sequence
from pathlib import Path

import onnx_ir as ir

from triage.diagnose.catalog import Catalog
from triage.releases import Release
from triage.repair.drafts import KINDS, Draft, candidates, make_draft
from triage.repair.rewrite import Context, Decline
from triage.results import Finding, RewriteKind
from triage.runners.messages import Profile
from triage.settings import Settings

_REPEATED = ("shape", "min_shape", "max_shape", "value", "plugin", "rules", "ignore")
_SINGLE = ("inputs", "python", "tensorrt", "target")


def offer_fixes(
    model: ir.Model,
    path: str,
    findings: Sequence[Finding],
    catalog: Catalog,
    release: Release,
    profile: Profile,
    settings: Settings | None = None,
) -> None:
    """`model` has inferred shapes, and stays as it is. The command repeats the `settings` that shape the findings."""
    base = Context(model, release, profile)
    for finding in findings:
        if finding.rule == "unknown" or not is_repairable(finding):
            continue
        if (draft := _first_draft(base, finding, catalog)) is not None:
            flags = _flags(settings) if settings else ["--target", str(release)] * finding.predicted
            kinds = " and ".join(kind for kind in KINDS[1:] if kind in draft.kinds) or "exact"
            summary = ", then ".join(change.summary for change in draft.changes)
            finding.advice.insert(0, f"{fix_command(path, draft.kinds, flags)}     {summary} ({kinds})")


def is_repairable(finding: Finding) -> bool:
    """Errors, and the warnings that name nodes, such as a wrong answer that is only likely."""
    return finding.severity == "error" or (finding.severity == "warning" and bool(finding.nodes))


def kinds_for(finding: Finding) -> tuple[RewriteKind, ...]:
    """A warning is no reason to change a model's interface."""
    return KINDS if finding.severity == "error" else KINDS[:2]


def fix_command(path: str, kinds: Iterable[RewriteKind], flags: Sequence[str] = ()) -> str:
    model = Path(path)
    named = [f"./{each}" if str(each).startswith("-") else str(each) for each in (path, _output_for(model))]
    allow = ",".join(kind for kind in KINDS[1:] if kind in kinds)
    return shlex.join(["trt-triage", "fix", named[0], "-o", named[1], *["--allow", allow] * bool(allow), *flags])


def _output_for(model: Path) -> Path:
    return model.with_name(f"{model.stem}.fixed.onnx")


def _first_draft(base: Context, finding: Finding, catalog: Catalog) -> Draft | None:
    fitting = [rewrite for rewrite in candidates(finding, catalog) if rewrite.kind in kinds_for(finding)]
    # What needs no flag comes first, as in `fix` itself.
    for allowed in (KINDS[:1], kinds_for(finding)):
        for rewrite in (rewrite for rewrite in fitting if rewrite.kind in allowed):
            try:
                return make_draft(base, rewrite, finding, allowed)
            except Decline:
                continue
    return None


def _flags(settings: Settings) -> list[str]:
    given = [(name, text) for name in _REPEATED for text in getattr(settings, name)]
    given += [(name, getattr(settings, name)) for name in _SINGLE if getattr(settings, name) != getattr(Settings, name)]
    return [word for name, text in given for word in (f"--{name.replace('_', '-')}", text)] + ["--fp16"] * settings.fp16
