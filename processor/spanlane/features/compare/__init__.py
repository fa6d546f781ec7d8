"""Compare stored runs. This folder reads their content, and `analysis` works out the differences."""
