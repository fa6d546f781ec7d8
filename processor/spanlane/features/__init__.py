"""Each feature has one folder here, with its tables, queries and background jobs."""
