"""A run as one OTLP/JSON document: as it arrived, or rebuilt from its structure alone."""
