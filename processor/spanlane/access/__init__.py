"""Who may come in, asked the same way at every door."""

from spanlane.access.guard import Guard, bearer, is_loopback

__all__ = ["Guard", "bearer", "is_loopback"]
