# An OpenTelemetry Collector that keeps traces and logs on disk until spanlane has them. See docs/reference/deploy.md.
receivers:
  otlp:
    protocols:
      grpc:
        endpoint: ${env:COLLECTOR_GRPC:-127.0.0.1:4317}
        max_recv_msg_size_mib: 16
      http:
        endpoint: ${env:COLLECTOR_HTTP:-127.0.0.1:4318}
        max_request_body_size: 16777216

exporters:
  otlp_http/spanlane:
    endpoint: ${env:SPANLANE_URL}
    headers:
      Authorization: Bearer ${env:SPANLANE_API_KEY}
    retry_on_failure:
      initial_interval: 1s
      max_elapsed_time: 0s # never give up
    # Batching is here because the batch processor would acknowledge spans before they are on disk.
    sending_queue:
      storage: file_storage
      sizer: bytes
      queue_size: 1073741824
      num_consumers: 4
      batch:
        sizer: bytes
        min_size: 1048576
        # Under spanlane's 64 MiB, and over the receivers' limits: a span that fits in no batch is dropped.
        max_size: 20971520
        flush_timeout: 200ms

extensions:
  file_storage:
    directory: ${env:COLLECTOR_QUEUE:-/var/lib/otelcol/queue}
    create_directory: true
    directory_permissions: "0700" # the queue holds prompts that are not yet scrubbed
    fsync: true

service:
  extensions: [file_storage]
  pipelines:
    traces: {receivers: [otlp], exporters: [otlp_http/spanlane]}
    logs: {receivers: [otlp], exporters: [otlp_http/spanlane]}
