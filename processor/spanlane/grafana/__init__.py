"""The shipped dashboards and alert rules, and the two ways into a Grafana: files and its HTTP API."""
