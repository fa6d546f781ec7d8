"""Connect this process to a server."""

import atexit
import os
import threading
from urllib.parse import urlsplit

from opentelemetry import trace
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider

from spanlane_sdk import _capture
from spanlane_sdk._declarations import declarations
from spanlane_sdk._export import Processor
from spanlane_sdk._guard import log
from spanlane_sdk._keys import checked
from spanlane_sdk._link import Link
from spanlane_sdk._standard_spans import OWN_SCOPE, observe

tracer = trace.get_tracer(OWN_SCOPE)
processor: Processor | None = None
_settings: object = None
_lock = threading.Lock()


def init(
    app: str | None = None,
    url: str | None = None,
    api_key: str | None = None,
    *,
    environment: str | None = None,
    release: str | None = None,
    live: bool = True,
    tracer_provider: TracerProvider | None = None,
) -> None:
    """Send this process's spans to spanlane. Raises `ValueError` for a bad setting; only the first call counts."""
    global tracer, processor, _settings
    url = _checked_url(url or os.environ.get("SPANLANE_URL") or "http://127.0.0.1:4318")
    key = checked(os.environ.get("SPANLANE_API_KEY", "") if api_key is None else api_key)
    settings = app, url, key, environment, release, live, tracer_provider
    with _lock:
        if processor:
            if settings != _settings:
                log.warning("spanlane_sdk.init was called again with other settings; the first ones stay")
            return
        names = {"service.name": app, "deployment.environment.name": environment, "service.version": release}
        given = {name: value for name, value in names.items() if value}
        provider = tracer_provider or _global_provider(given)
        resource = provider.resource.merge(Resource(given))
        processor = Processor(url, key, resource, live)
        provider.add_span_processor(processor)
        observe(provider)
        atexit.register(processor.shutdown)
        tracer, _settings = provider.get_tracer(OWN_SCOPE), settings
        link = Link(url, key, str(resource.attributes.get("service.name", "unknown_service")))
        _capture.rules.connect(link)
        declarations.connect(link, processor.environment)


def flush(timeout: float = 5.0) -> bool:
    """Wait up to `timeout` seconds. True if the server has stored all that was recorded since the last flush."""
    return processor is None or processor.force_flush(int(timeout * 1000))


def _checked_url(url: str) -> str:
    parts = urlsplit(url := url.strip().rstrip("/"))
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or parts.query:
        raise ValueError("The spanlane URL must look like http://host:4318.")
    return url


def _global_provider(attributes: dict[str, str]) -> TracerProvider:
    if isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
        trace.set_tracer_provider(TracerProvider(resource=Resource.create(attributes)))
    provider = trace.get_tracer_provider()
    # Some vendors wrap the SDK's provider in a class of their own, with the same methods.
    if not (hasattr(provider, "add_span_processor") and hasattr(provider, "resource")):
        raise ValueError(
            f"The global tracer provider, a {type(provider).__name__}, takes no span processors. "
            "Pass one of the OpenTelemetry SDK as tracer_provider."
        )
    return provider  # type: ignore[return-value]
