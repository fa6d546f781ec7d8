"""Who may come in, asked the same way at every door."""

from spanlane.access.guard import Guard, bearer, is_loopback
from spanlane.access.principal import Denied, Principal

__all__ = ["Denied", "Guard", "Principal", "bearer", "is_loopback"]
