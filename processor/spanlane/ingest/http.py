"""OTLP over HTTP."""

import asyncio
import io
import zlib

from fastapi import Request, Response
from google.protobuf.json_format import MessageToJson
from google.protobuf.message import Message
from google.rpc import code_pb2, status_pb2
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect

from spanlane.ingest.receiver import RETRY_SECONDS, Claim, Ingest, Unavailable, check_size
from spanlane.otlp.request import BadRequest, Signal, TooLarge
from spanlane.scrub import scrub_text

_PROTOBUF, _JSON = "application/x-protobuf", "application/json"
_CODES = {401: code_pb2.UNAUTHENTICATED, 403: code_pb2.PERMISSION_DENIED, 503: code_pb2.UNAVAILABLE}
_BODY_SECONDS, _SILENT_SECONDS = 60, 10
_PIECE = 1 << 20
_MOST_JOINED_BYTES, _MOST_JOINED_PIECES = 8 << 20, 256


_DESCRIPTIONS = {
    "/v1/traces": "OTLP/HTTP, as protobuf or JSON. A 200 means that the spans are stored.",
    "/v1/logs": "OTLP/HTTP, as protobuf or JSON. Log records are joined to their spans.",
}
OPENAPI_PATHS = {
    path: {"post": {"tags": ["OTLP"], "description": text, "responses": {"200": {"description": "Stored"}}}}
    for path, text in _DESCRIPTIONS.items()
}


def refusal(headers: Headers, status: int, message: str) -> Response:
    """An OTLP error: a `google.rpc.Status` in the request's own encoding."""
    body = status_pb2.Status(code=_CODES.get(status, code_pb2.INVALID_ARGUMENT), message=scrub_text(message))
    response = _reply(headers, body, status)
    if status == 503:
        response.headers["Retry-After"] = str(RETRY_SECONDS)
    return response


def _media_type(headers: Headers) -> str:
    return headers.get("content-type", "").partition(";")[0].strip().lower()


def _reply(headers: Headers, message: Message, status: int = 200) -> Response:
    if _media_type(headers) in (_PROTOBUF, "application/protobuf"):
        return Response(message.SerializeToString(), status, media_type=_PROTOBUF)
    return Response(MessageToJson(message, indent=None), status, media_type=_JSON)


async def export(ingest: Ingest, request: Request, signal: Signal, tenant: str) -> Response:
    headers = request.headers
    if request.method != "POST":
        return refusal(headers, 405, "OTLP is sent with POST")
    media_type, encoding = _media_type(headers), headers.get("content-encoding", "").strip().lower()
    if media_type not in (_PROTOBUF, "application/protobuf", _JSON):
        return refusal(headers, 415, f"Content-Type must be {_PROTOBUF} or {_JSON}, not {media_type!r}")
    if encoding not in ("", "identity", "none", "gzip", "deflate"):
        return refusal(headers, 415, f"Content-Encoding must be gzip or deflate, not {encoding!r}")
    try:
        with ingest.request(signal, "http") as claim:
            body = await _body(request, claim, compressed=encoding in ("gzip", "deflate"))
            return _reply(headers, await ingest.accept(claim, body, signal, media_type == _JSON, tenant))
    except BadRequest as error:
        return refusal(headers, 413 if isinstance(error, TooLarge) else 400, str(error))
    except Unavailable as error:
        return refusal(headers, 503, str(error))


class _Buffer:
    """A `BytesIO` is copied as it grows. Joining copies once, but needs twice the room, so it suits only a few MB."""

    def __init__(self) -> None:
        self.size = 0
        self._pieces: list[bytes] = []
        self._large: io.BytesIO | None = None

    def add(self, piece: bytes) -> None:
        self.size += len(piece)
        self._pieces.append(piece)
        if self._large or self.size > _MOST_JOINED_BYTES or len(self._pieces) > _MOST_JOINED_PIECES:
            self._large = self._large or io.BytesIO()
            self._large.writelines(self._pieces)
            self._pieces.clear()

    def whole(self) -> bytes:
        return self._large.getvalue() if self._large else b"".join(self._pieces)


async def _body(request: Request, claim: Claim, compressed: bool) -> bytes:
    """Read and inflate a piece at a time, so that no limit is passed by more than a piece."""
    check_size(int(request.headers.get("content-length", 0)))
    body = _Buffer()
    received = 0
    inflater = None
    try:
        async with asyncio.timeout(_BODY_SECONDS), asyncio.timeout(_SILENT_SECONDS) as silence:
            async for chunk in request.stream():
                silence.reschedule(asyncio.get_running_loop().time() + _SILENT_SECONDS)
                received += len(chunk)
                check_size(received)
                while chunk:
                    piece, chunk = chunk, b""
                    if compressed:
                        if inflater is None or inflater.eof:  # gzip allows several members
                            inflater = zlib.decompressobj(zlib.MAX_WBITS | 32)
                        piece = inflater.decompress(piece, _PIECE)
                        chunk = inflater.unused_data if inflater.eof else inflater.unconsumed_tail
                    check_size(body.size + len(piece))
                    claim.grow(len(piece))
                    body.add(piece)
        if inflater and not inflater.eof:
            raise zlib.error("it is cut short")
    except zlib.error as error:
        raise BadRequest(f"the body is not valid gzip or deflate: {error}") from None
    except (TimeoutError, ClientDisconnect):
        raise Unavailable(f"the body paused for {_SILENT_SECONDS} s, or took over {_BODY_SECONDS} s") from None
    return body.whole()
