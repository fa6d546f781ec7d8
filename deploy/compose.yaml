# spanlane, ClickHouse and Grafana on one machine. See docs/reference/deploy.md.
name: spanlane

x-spanlane: &spanlane
  build: {context: .., dockerfile: deploy/Dockerfile}
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  setup:
    <<: *spanlane
    command: [python, /opt/provision.py, /setup]
    network_mode: none
    environment:
      # Generated on the first start, unless you set them.
      SPANLANE_ADMIN_KEY:
      GRAFANA_PASSWORD:
      # Where the dashboards' links lead, as a browser sees it.
      SPANLANE_URL: http://localhost:${SPANLANE_PORT:-4318}
    volumes:
      - secrets:/setup/secrets
      - spanlane-setup:/setup/spanlane
      - clickhouse-setup:/setup/clickhouse
      - grafana-setup:/setup/grafana

  clickhouse:
    # Every 26.12 has the setting in clickhouse-users.xml. The Alpine image has the shell and wget that are used here.
    image: clickhouse/clickhouse-server:26.12-alpine
    entrypoint: [sh, -ec, ". /setup/clickhouse/env; exec /entrypoint.sh"]
    environment:
      CLICKHOUSE_SKIP_USER_SETUP: "1"
    volumes:
      - clickhouse-setup:/setup/clickhouse:ro
      - ./clickhouse-users.xml:/etc/clickhouse-server/users.d/spanlane.xml:ro
      - clickhouse:/var/lib/clickhouse
    ulimits:
      nofile: 262144
    healthcheck:
      test: [CMD, wget, --quiet, --spider, "http://127.0.0.1:8123/ping"]
      interval: 5s
      start_period: 120s
    depends_on:
      setup: {condition: service_completed_successfully}
    stop_grace_period: 60s
    restart: unless-stopped

  spanlane:
    <<: *spanlane
    command: [sh, -ec, ". /setup/spanlane/env; exec spanlane serve"]
    environment:
      # Where a run's link to Grafana leads, as a browser sees it.
      SPANLANE_GRAFANA_URL: ${SPANLANE_GRAFANA_URL-http://localhost:${GRAFANA_PORT:-3000}}
      # These are passed on only if you set them.
      SPANLANE_RETENTION_DAYS:
      SPANLANE_FORWARD:
      SPANLANE_FORWARD_HEADERS:
      SPANLANE_FORWARD_HEADERS_2:
      SPANLANE_NOTIFY:
      SPANLANE_NOTIFY_TEXT:
      SPANLANE_PUBLIC_URL:
      LANGFUSE_PUBLIC_KEY:
      LANGFUSE_SECRET_KEY:
      LANGFUSE_BASE_URL:
      LANGFUSE_HOST:
    ports:
      - 127.0.0.1:${SPANLANE_PORT:-4318}:4318
      - 127.0.0.1:${SPANLANE_GRPC_PORT:-4317}:4317
    volumes:
      - spanlane-setup:/setup/spanlane:ro
    depends_on:
      clickhouse: {condition: service_healthy}
    stop_grace_period: 40s
    restart: unless-stopped

  grafana:
    image: grafana/grafana:13.2.4
    entrypoint: [sh, -ec, ". /setup/grafana/env; exec /run.sh"]
    environment:
      GF_PATHS_PROVISIONING: /setup/grafana/provisioning
      GF_PLUGINS_PREINSTALL_SYNC: grafana-clickhouse-datasource@4.20.0
      GF_SERVER_ROOT_URL: http://localhost:${GRAFANA_PORT:-3000}
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
    ports:
      - 127.0.0.1:${GRAFANA_PORT:-3000}:3000
    volumes:
      - grafana-setup:/setup/grafana:ro
      - grafana:/var/lib/grafana
    depends_on:
      spanlane: {condition: service_healthy}
    restart: unless-stopped

volumes:
  secrets:
  spanlane-setup:
  clickhouse-setup:
  grafana-setup:
  clickhouse:
  grafana:
