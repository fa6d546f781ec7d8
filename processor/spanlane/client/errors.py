"""The client's error. It has its own module so that a command can catch it without the slow import of httpx."""


class ClientError(Exception):
    """A request could not be made, or it failed. The message tells the user why."""
