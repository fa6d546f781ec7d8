"""One module a dashboard. Each has `build()`, and its name is the name of its JSON file."""
