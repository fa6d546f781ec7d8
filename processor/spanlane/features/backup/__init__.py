"""Copy a store into one file, and restore it."""
