"""Figures over many runs: totals, groups, series, the map, and the values of fields."""
