"""The fix loop and its rewrites."""
