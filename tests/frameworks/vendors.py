"""Turn on a vendor's SDK, as its guide says to, with the rig as its only endpoint."""

import importlib
import os
from pathlib import Path


def mlflow(rig, service, *flavors):
    os.environ.update(OTEL_SERVICE_NAME=service, OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=f"{rig.url}/v1/traces")
    del os.environ["OTEL_EXPORTER_OTLP_ENDPOINT"]  # it turns on metrics, which need a tracking server
    from mlflow.tracing.provider import provider

    for flavor in flavors:
        importlib.import_module(f"mlflow.{flavor}").autolog()
    rig.flushes.append(lambda: provider.get().force_flush())


def openlit(service, **options):
    import openlit

    Path("prices.json").write_text("{}")  # or it downloads a price list
    openlit.init(application_name=service, disable_metrics=True, pricing_json="prices.json", **options)


def traceloop(rig, service):
    os.environ.update(TRACELOOP_METRICS_ENABLED="false")
    from opentelemetry import trace
    from traceloop.sdk import Traceloop

    Traceloop.init(app_name=service, api_endpoint=rig.url)
    rig.flushes.append(trace.get_tracer_provider().force_flush)


def langfuse(rig, service):
    from langfuse import Langfuse

    os.environ.update(OTEL_SERVICE_NAME=service)
    client = Langfuse(public_key="mock", secret_key="mock", base_url=rig.url)
    rig.flushes.append(client.flush)
    return client


def langsmith(rig, service):
    os.environ.update(LANGSMITH_TRACING="true", LANGSMITH_TRACING_MODE="otel", LANGSMITH_ENDPOINT=rig.url)
    from langsmith.run_trees import get_cached_client

    rig.flushes.append(lambda: get_cached_client().flush())
    rig.provider(service)


def logfire(rig, service):
    import logfire

    logfire.configure(send_to_logfire=False, service_name=service, console=False, metrics=False)
    rig.flushes.append(logfire.force_flush)
    return logfire


def laminar(rig):
    from lmnr import Laminar

    host, _, port = rig.url.rpartition(":")
    Laminar.initialize(project_api_key="mock", base_url=host, http_port=int(port), force_http=True)
    rig.flushes.append(Laminar.flush)


def monocle(rig, service):
    from monocle_apptrace import setup_monocle_telemetry
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    processor = BatchSpanProcessor(OTLPSpanExporter())
    setup_monocle_telemetry(workflow_name=service, span_processors=[processor])
    rig.flushes.append(processor.force_flush)


def own_span(rig, name):
    """An app's span around several agents. MLflow and Langfuse export none but their own."""
    if rig.variant == "mlflow":
        import mlflow

        return mlflow.start_span(name)
    if rig.variant == "langfuse":
        import langfuse

        return langfuse.get_client().start_as_current_observation(name=name)
    from opentelemetry import trace

    return trace.get_tracer("app").start_as_current_span(name)
