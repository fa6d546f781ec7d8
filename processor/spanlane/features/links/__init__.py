"""Links from a run to its page in Langfuse and in Grafana."""
