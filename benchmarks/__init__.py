"""Benchmarks, and the literal OD-RTE that serves as their baseline and as the tests' oracle."""
