"""Checking many models in CI: settings from a file, workers, the cache, the baseline and shards."""
