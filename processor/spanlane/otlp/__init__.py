"""OTLP in: the wire formats and the two receivers."""
