"""The source of the Grafana dashboards and alert rules. `make dashboards` writes their JSON."""
