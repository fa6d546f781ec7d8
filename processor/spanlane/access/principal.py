"""What a caller may do."""

from dataclasses import dataclass
from typing import Literal

Role = Literal["ingest", "viewer", "admin"]


class Denied(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True)
class Principal:
    role: Role
    apps: frozenset[str] | None = None
    """None is all of them."""
    key_id: str = ""
    """Empty for the admin key of the environment, and with keys off."""
    key_name: str = ""
    session_id: str = ""
    """Empty unless the caller is a browser that has signed in."""

    def need(self, role: Literal["viewer", "admin"], all_apps: bool = False) -> None:
        if self.role not in (role, "admin"):
            wanted = "an admin key" if role == "admin" else "a viewer or admin key"
            raise Denied(403, f"This needs {wanted}, and this key's role is {self.role}")
        if all_apps and self.apps is not None:
            raise Denied(403, "This needs a key that covers all apps")

    def covers(self, apps: frozenset[str] | None) -> bool:
        return self.apps is None or (apps is not None and apps <= self.apps)

    def tenant(self) -> str:
        """The app that its spans belong to. With no app of its own, they keep their `service.name`."""
        if self.role == "viewer":
            raise Denied(403, "A viewer key can't send. Use an ingest key.")
        if self.apps is not None and len(self.apps) > 1:
            raise Denied(403, "This key covers several apps, so its spans would have none. Use an ingest key.")
        return next(iter(self.apps or ()), "")
