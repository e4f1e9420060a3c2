"""Reduction, and the search for the first node that goes wrong."""
