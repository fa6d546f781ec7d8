"""The benchmark. `make bench` runs it; docs/performance.md gives the method."""
