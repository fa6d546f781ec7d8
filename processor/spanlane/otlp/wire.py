"""OTLP's messages, declared loosely: text is bytes, and big parts stay unparsed until they are read.

The official classes refuse a whole request over one string that was cut inside a character. These don't, and
they let resources and attributes be cached by their bytes.
"""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

_Field = descriptor_pb2.FieldDescriptorProto

# name:number:type, where * marks a repeated field. Traces and logs number their envelopes alike.
# `libraries` is where OTLP 0.15 to 0.18 kept the `instrumentation_library_spans` and `_logs` that scopes replaced.
_MESSAGES = {
    "Pair": "key:1:bytes value:2:bytes",
    "Text": "string:1:bytes",
    "TextPair": "key:1:bytes value:2:Text",
    "Pairs": "pairs:1:*Pair",
    "Values": "values:1:*bytes",
    "Value": "string:1:bytes bool:2:bool int:3:int64 double:4:double array:5:Values map:6:Pairs bytes:7:bytes",
    "Resource": "attributes:1:*bytes dropped:2:uint32",
    "Scope": "name:1:bytes version:2:bytes attributes:3:*bytes dropped:4:uint32",
    "Event": "time:1:fixed64 name:2:bytes attributes:3:*bytes dropped:4:uint32",
    "Link": "trace_id:1:bytes span_id:2:bytes trace_state:3:bytes attributes:4:*bytes dropped:5:uint32 flags:6:fixed32",
    "Status": "message:2:bytes code:3:uint32",
    "Span": "trace_id:1:bytes span_id:2:bytes trace_state:3:bytes parent_id:4:bytes name:5:bytes kind:6:uint32 "
    "start:7:fixed64 end:8:fixed64 attributes:9:*bytes dropped_attributes:10:uint32 events:11:*Event "
    "dropped_events:12:uint32 links:13:*Link dropped_links:14:uint32 status:15:bytes flags:16:fixed32",
    "Log": "time:1:fixed64 severity:2:uint32 severity_text:3:bytes body:5:bytes attributes:6:*bytes dropped:7:uint32 "
    "flags:8:fixed32 trace_id:9:bytes span_id:10:bytes observed:11:fixed64 event_name:12:bytes",
    "ScopeItems": "scope:1:bytes items:2:*bytes schema_url:3:bytes",
    "ResourceItems": "resource:1:bytes scopes:2:*ScopeItems schema_url:3:bytes libraries:1000:*ScopeItems",
    "Request": "resources:1:*ResourceItems",
}


def _declare() -> dict[str, Any]:
    file = descriptor_pb2.FileDescriptorProto(name="spanlane/wire.proto", package="spanlane", syntax="proto2")
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        for spec in fields.split():
            field_name, number, kind = spec.split(":")
            label = _Field.LABEL_REPEATED if kind[0] == "*" else _Field.LABEL_OPTIONAL
            field = message.field.add(name=field_name, number=int(number), label=label)
            kind = kind.lstrip("*")
            if kind in _MESSAGES:
                field.type, field.type_name = _Field.TYPE_MESSAGE, f".spanlane.{kind}"
            else:
                field.type = getattr(_Field, f"TYPE_{kind.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return {name: message_factory.GetMessageClass(pool.FindMessageTypeByName(f"spanlane.{name}")) for name in _MESSAGES}


_classes = _declare()
Request, Resource, Scope = _classes["Request"], _classes["Resource"], _classes["Scope"]
Span, Status, Log = _classes["Span"], _classes["Status"], _classes["Log"]
Pair, TextPair, Value = _classes["Pair"], _classes["TextPair"], _classes["Value"]
