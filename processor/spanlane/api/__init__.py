"""The HTTP door: OTLP, the API, health and metrics."""

from spanlane.api.app import create_app

__all__ = ["create_app"]
