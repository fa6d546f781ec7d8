"""What /metrics serves."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

REGISTRY = CollectorRegistry()
ProcessCollector(registry=REGISTRY)

REQUESTS = Counter(
    "spanlane_otlp_requests", "OTLP requests, by outcome.", ("signal", "transport", "outcome"), registry=REGISTRY
)
STORED = Counter("spanlane_records_stored", "Spans and log records acknowledged.", ("signal",), registry=REGISTRY)
REJECTED = Counter("spanlane_spans_rejected", "Spans without a usable trace id or span id.", registry=REGISTRY)
RECEIVED_BYTES = Counter("spanlane_received_bytes", "OTLP bytes acknowledged, uncompressed.", registry=REGISTRY)
ACK_SECONDS = Histogram("spanlane_ack_seconds", "From a request's last byte to its being durable.", registry=REGISTRY)
IN_FLIGHT = Gauge("spanlane_in_flight_bytes", "Request bytes held in memory.", registry=REGISTRY)
ASSEMBLY_LAG = Gauge(
    "spanlane_assembly_lag_seconds", "Age of the oldest span not yet in SQL's runs.", registry=REGISTRY
)
REFRESH_REMAINING = Gauge(
    "spanlane_refresh_remaining_runs", "Runs of another version or mapping yet to be derived again.", registry=REGISTRY
)
_TARGET = "destination", "signal"
FORWARDED = Counter("spanlane_forwarded", "Records that a destination accepted.", _TARGET, registry=REGISTRY)
FORWARD_DROPPED = Counter("spanlane_forward_dropped", "Records that it refused for good.", _TARGET, registry=REGISTRY)
FORWARD_FAILURES = Counter("spanlane_forward_failures", "Tries that will be repeated.", _TARGET, registry=REGISTRY)
FORWARD_LAG = Gauge("spanlane_forward_lag_seconds", "Age of the oldest record waiting.", _TARGET, registry=REGISTRY)
