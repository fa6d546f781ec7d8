"""A small chat app with the debug sidebar. It needs no model."""
