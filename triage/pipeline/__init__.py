"""The stages of a check: load, reference, parse, build, run, compare."""
