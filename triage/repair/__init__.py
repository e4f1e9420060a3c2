"""The fix loop and its rewrites."""

from triage.repair.run import fix

__all__ = ["fix"]
