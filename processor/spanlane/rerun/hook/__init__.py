"""What a rerun puts on its program's Python path. That may be another Python, so only the standard library is used."""
