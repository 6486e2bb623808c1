"""The pure core: resources, compiler, snapshot and engine. No I/O, clock or randomness."""
