"""The benchmark. `make bench` runs it; docs/internals/performance.md gives the method."""
