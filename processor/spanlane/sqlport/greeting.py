"""Let clickhouse-go, Grafana's driver, read Native blocks as the engine writes them.

The driver asks for the framing of a recent protocol revision, which chDB cannot write. But it holds only its first
query to that, and reads later answers at the revision that this one reports. So this one is framed by hand, and
reports revision 0: no framing.
"""

from spanlane.store.engines.engine import Engine, SqlResult
from spanlane.store.engines.wire import native_string

GREETING = "SELECT displayName(), version(), revision(), timezone()"

_BLOCK_INFO = b"\x01\x00\x02\xff\xff\xff\xff\x00"
_PLAIN_SERIALIZATION = b"\x00"


def greet(engine: Engine) -> SqlResult:
    version, timezone = engine.user_sql("SELECT version(), timezone()", "TabSeparated").body.decode().split()
    columns = [
        ("displayName()", "String", native_string("spanlane")),
        ("version()", "String", native_string(version)),
        ("revision()", "UInt32", bytes(4)),
        ("timezone()", "String", native_string(timezone)),
    ]
    one_row = b"".join(native_string(n) + native_string(kind) + _PLAIN_SERIALIZATION + v for n, kind, v in columns)
    return SqlResult(_BLOCK_INFO + bytes([len(columns), 1]) + one_row, "Native")
