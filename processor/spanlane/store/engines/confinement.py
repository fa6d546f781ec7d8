"""What a user's SQL may do in the embedded engine. docs/reference/sql.md states the same for users."""

from collections.abc import Iterable

READER = "chdb_restricted_local_filesystem"
"""The one account of connections opened with `restrict_local_filesystem_access`."""

MAX_SECONDS = 60
MAX_RESULT_BYTES = 64 << 20
MAX_RUNNING = 2
MAX_WAIT_SECONDS = 30

_LIMITS = {
    "readonly": 2,
    "allow_ddl": 0,
    "max_memory_usage": 256 << 20,
    "max_memory_usage_for_user": 320 << 20,
    "max_result_bytes": MAX_RESULT_BYTES,
    "max_temporary_data_on_disk_size_for_query": 2 << 30,
}

_CHANGEABLE = frozenset(
    {
        "aggregate_functions_null_for_empty",
        "date_time_input_format",
        "date_time_output_format",
        "format_csv_delimiter",
        "join_use_nulls",
        "limit",
        "log_comment",
        "max_result_rows",
        "offset",
        "output_format_arrow_string_as_string",
        "output_format_json_quote_64bit_integers",
        "output_format_pretty_color",
        "output_format_pretty_max_rows",
        "prefer_column_name_to_alias",
        "session_timezone",
    }
)

# This engine grants `system` to everyone. Its other tables would show paths and other people's queries.
_SYSTEM_TABLES = (
    "aggregate_function_combinators",
    "columns",
    "data_type_families",
    "databases",
    "formats",
    "functions",
    "keywords",
    "numbers",
    "numbers_mt",
    "one",
    "parts",  # lists only the tables that its reader may see
    "settings",
    "tables",
    "time_zones",
    "zeros",
    "zeros_mt",
)


def statements(setting_names: Iterable[str], system_tables: Iterable[str]) -> list[str]:
    """The account lives in memory and starts out able to read everything, so these run at every start.

    `readonly = 1` would refuse the timeout that Grafana sends. With 2, every setting not listed is made constant.
    """
    constant = set(setting_names) - _CHANGEABLE - {*_LIMITS, "max_execution_time"}
    settings = [
        f"max_execution_time = {MAX_SECONDS} MIN 0.01 MAX {MAX_SECONDS}",
        "session_timezone = 'UTC'",
        *(f"{name} = {value} CONST" for name, value in _LIMITS.items()),
        *(f"`{name}` CONST" for name in sorted(constant)),
    ]
    hidden = ", ".join(f"system.`{name}`" for name in system_tables if name not in _SYSTEM_TABLES)
    return [
        f"REVOKE ALL ON *.* FROM {READER}",
        f"GRANT SELECT ON spanlane.* TO {READER}",
        f"ALTER USER {READER} SETTINGS {', '.join(settings)}",
        # A policy addressed to the reader alone has no effect in this engine.
        f"CREATE ROW POLICY OR REPLACE hidden ON {hidden} USING currentUser() != '{READER}' TO ALL",
    ]
