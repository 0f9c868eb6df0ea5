"""Time every job beside its peers: `python -m benchmarks`."""
