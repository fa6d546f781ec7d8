"""Everything that touches ClickHouse: engines, schema, the batching writer and queries."""
