"""What model calls cost: `lookup` finds a call's price, and `rates` does the arithmetic."""

from spanlane.runs.prices.lookup import OwnPrice, Prices, load_bundled, total_source

__all__ = ["OwnPrice", "Prices", "load_bundled", "total_source"]
