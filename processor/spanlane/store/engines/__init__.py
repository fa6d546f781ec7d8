"""The two homes of one SQL: ClickHouse inside this process, and a server or cluster."""
