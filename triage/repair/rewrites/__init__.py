"""One file an operator family. Every module here is imported, so a new rewrite is one decorated function."""
