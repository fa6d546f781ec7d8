"""Apps that show how to use spanlane."""
