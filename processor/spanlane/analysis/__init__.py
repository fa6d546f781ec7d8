"""Pure functions that explain assembled runs: details, outlines, timing, diffs and comparisons."""
