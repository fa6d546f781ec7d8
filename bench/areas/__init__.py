"""One module for each area, found by its name. Each has `measure(scale: Scale) -> Iterator[Row]`."""
