"""Scores: evaluation results that arrive over OTLP, and feedback that is posted to the API."""
