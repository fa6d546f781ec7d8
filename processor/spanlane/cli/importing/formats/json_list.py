"""Reads the items of a JSON list one at a time, since a list of requests or traces may be larger than memory."""

import io
import re
from collections.abc import Iterator

from spanlane.otlp.request import MAX_BYTES, TooLarge

START = re.compile(rb'(?:\xef\xbb\xbf)?\s*(\{\s*"data"\s*:\s*)?\[(?=\s*\{\s*")')
"""A file that opens a list of objects, either bare or in an answer of Jaeger's."""

_NEXT_BRACKET = re.compile(rb'(?s)(?:[^"{}\[\]]++|"(?:[^"\\]++|\\.)*+")*+([{}\[\]])')


class ListReader:
    def __init__(self, stream: io.BufferedReader, start: re.Match[bytes]) -> None:
        self._stream, self._wrapped = stream, bool(start[1])
        self.line = 1 + stream.read(start.end()).count(b"\n")
        """The number of the line on which `unread` starts."""
        self.unread = bytearray()
        """What has been taken from the stream and not yet used."""

    def items(self) -> Iterator[tuple[int, bytes]]:
        """Each item with the number of its first line. Raises `EOFError` if the list is never closed."""
        while self.unread[(end := self._past_bracket(0)) - 1] in b"{[":
            self._take(end - 1)
            yield self.line, self._take(self._past_closing(1))
        self._take(end)
        if self._wrapped:
            self._take(self._past_closing(0))

    def _take(self, size: int) -> bytes:
        taken = bytes(self.unread[:size])
        del self.unread[:size]
        self.line += taken.count(b"\n")
        return taken

    def _past_closing(self, position: int) -> int:
        depth = 1
        while depth:
            position = self._past_bracket(position)
            depth += 1 if self.unread[position - 1] in b"{[" else -1
        return position

    def _past_bracket(self, position: int) -> int:
        while not (found := _NEXT_BRACKET.match(self.unread, position)):
            if len(self.unread) > MAX_BYTES:
                raise TooLarge
            # Reading as much again as was searched in vain keeps the time for a long text in proportion to it.
            if not (more := self._stream.read(max(1 << 16, len(self.unread) - position))):
                raise EOFError(f"the file ends in the middle of its list, in or after line {self.line}")
            self.unread += more
        return found.end()
