"""Detection figures against their targets: `python -m benchmarks.accuracy DATA_DIR`."""
