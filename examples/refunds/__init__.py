"""A small agent with a bug, for the guide to rerunning."""
