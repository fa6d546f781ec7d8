"""Text that a program may have generated, such as an id or a reading of the clock. Each kind has a named group."""

import re

SUSPECT = re.compile(
    r"(?:(?<![A-Za-z0-9])|(?<=\\n))(?:"
    r"(?P<moment>\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?P<seconds>:\d\d(?:[.,]\d+)?)?(?:Z|[+-]\d\d:?\d\d)?)"
    r"|(?P<clock>datetime\((?:\d+, ){4,6}\d+|(?:[A-Z][a-z]{2}, \d\d [A-Z][a-z]{2} \d{4} )?\d\d:\d\d:\d\d(?:\.\d+)?)"
    r"|(?P<id>[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}|(?<=at )0x[0-9a-fA-F]{6,16}"
    r"|(?:call_|toolu_|tooluse_|chatcmpl-|cmpl-|resp_|msg_|fc_|rs_)(?=[\w-]{0,40}[0-9A-Z])[\w-]++"
    r"|(?:req|run|thread|span|trace|gen)[_-](?=[\w-]{0,40}[0-9])[\w-]{16,}+)"
    r"|(?P<label>(?:run|request|response|trace|span|invocation|correlation)_?[iI][dD]"
    r"\\?['\"]?[=:] ?\\?['\"]?)[\w-]{6,}+"
    r"|(?P<hex>(?=[0-9]{0,64}[a-f])[0-9a-f]{16,64}(?![A-Za-z0-9]))"
    r"|(?P<epoch>[12]\d{9}(?:\d{3}){0,3}(?:\.\d+)?(?!\d))"
    r"|(?P<duration>(?:\d++(?:\.\d++)? ?(?:ms|µs|ns|milliseconds)|\d++\.\d++ ?(?:s|secs?|seconds))\b))",
    re.ASCII,
)
