"""The pytest plugin, which serves saved runs to a project's own tests."""
