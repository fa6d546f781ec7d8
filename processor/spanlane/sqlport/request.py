"""Read a key and a query out of a request to ClickHouse's HTTP interface."""

import base64
import email.parser
import email.policy
import zlib
from dataclasses import dataclass

from starlette.requests import Request

MAX_REQUEST_BYTES = 1 << 20

# What clients say about the transport. There are no sessions or progress headers, and an answer is sent whole.
_IGNORED = {
    "buffer_size",
    "enable_http_compression",
    "http_headers_progress_interval_ms",
    "http_zlib_compression_level",
    "query_id",
    "quota_key",
    "send_progress_in_http_headers",
    "session_check",
    "session_id",
    "session_timeout",
    "user",
    "wait_end_of_query",
}


class Refusal(Exception):
    """A request that never reaches the store, with its HTTP status and ClickHouse's code for the cause."""

    def __init__(self, status: int, code: int, message: str) -> None:
        super().__init__(message)
        self.status = status
        self.code = code


@dataclass(frozen=True)
class Query:
    sql: str
    default_format: str
    params: dict[str, str]
    settings: dict[str, str]
    wants_framing: bool


def presented_key(request: Request) -> str | None:
    if request.query_params.get("password"):
        raise Refusal(400, 516, "A key never goes in a URL. Send it as the Basic password or as a Bearer token.")
    scheme, _, credentials = request.headers.get("authorization", "").partition(" ")
    key = ""
    if scheme.lower() == "bearer":
        key = credentials.strip()
    elif scheme.lower() == "basic":
        try:
            key = base64.b64decode(credentials).decode().partition(":")[2]
        except ValueError:
            raise Refusal(400, 516, "The Basic credentials are not base64 of user:password.") from None
    return key or request.headers.get("x-clickhouse-key") or None


async def read_query(request: Request) -> Query:
    fields = {name: value for name, value in request.query_params.items() if name != "password"}
    body = await _read_body(request)
    content_type = request.headers.get("content-type", "")
    try:
        if content_type.startswith("multipart/form-data"):
            fields |= _form_fields(content_type, body)
            body = b""
        sql = "\n".join(filter(None, [fields.pop("query", ""), body.decode()]))
    except UnicodeDecodeError:
        raise Refusal(400, 62, "The request is not UTF-8 text. This port is read-only and takes no data.") from None

    database = fields.pop("database", None) or request.headers.get("x-clickhouse-database")
    if database not in (None, "", "default", "spanlane"):
        raise Refusal(404, 81, f"Database {database} does not exist. The only one is spanlane.")
    if {fields.pop("compress", "0"), fields.pop("decompress", "0")} != {"0"}:
        raise Refusal(501, 48, "Block compression is not supported. Choose gzip, or none.")
    default_format = fields.pop("default_format", "TabSeparated")
    wants_framing = fields.pop("client_protocol_version", "0") != "0"
    params = {name.removeprefix("param_"): fields.pop(name) for name in list(fields) if name.startswith("param_")}
    settings = {name: value for name, value in fields.items() if name not in _IGNORED}
    return Query(sql, request.headers.get("x-clickhouse-format") or default_format, params, settings, wants_framing)


async def _read_body(request: Request) -> bytes:
    too_large = Refusal(413, 36, f"A request may be at most {MAX_REQUEST_BYTES >> 20} MiB.")
    body = b""
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_REQUEST_BYTES:
            raise too_large
    encoding = request.headers.get("content-encoding", "identity").lower()
    if encoding == "identity":
        return body
    if encoding not in ("gzip", "deflate"):
        raise Refusal(415, 48, f"Content-Encoding {encoding} is not supported. This port is read-only.")
    inflater = zlib.decompressobj(zlib.MAX_WBITS | 32)
    try:
        body = inflater.decompress(body, MAX_REQUEST_BYTES + 1)
    except zlib.error as error:
        raise Refusal(400, 354, f"The body is not valid {encoding}: {error}") from None
    if len(body) > MAX_REQUEST_BYTES:
        raise too_large
    if not inflater.eof:
        raise Refusal(400, 354, f"The {encoding} body is cut short.")
    return body


def _form_fields(content_type: str, body: bytes) -> dict[str, str]:
    """clickhouse-connect moves long parameters from the URL into a form."""
    form = email.parser.BytesParser(policy=email.policy.HTTP).parsebytes(
        f"Content-Type: {content_type}\r\n\r\n".encode() + body
    )
    fields = {}
    for part in form.iter_parts():
        value = part.get_payload(decode=True)
        if part.get_filename() or not isinstance(value, bytes):
            raise Refusal(501, 48, "External tables are not supported. Pass an array as a parameter.")
        fields[str(part.get_param("name", header="content-disposition"))] = value.decode()
    return fields
