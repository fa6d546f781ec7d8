"""Who may come in, asked the same way at every door."""

from spanlane.access.guard import Guard, bearer
from spanlane.access.principal import Denied, Principal
from spanlane.common.hosts import is_loopback

__all__ = ["Denied", "Guard", "Principal", "bearer", "is_loopback"]
