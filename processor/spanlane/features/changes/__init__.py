"""What differs between two sets of runs by more than chance."""
