"""ClickHouse's HTTP interface, read-only, over the store."""

from spanlane.sqlport.app import Guard, create_app

__all__ = ["Guard", "create_app"]
