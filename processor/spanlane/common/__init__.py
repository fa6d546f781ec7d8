"""Small things that any layer may import. They import nothing else of spanlane, so the command line starts quickly."""
