"""Benchmarks, their Snapshots and their Versions."""
