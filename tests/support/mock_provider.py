"""A provider on loopback that gives scripted turns, and refuses what the real ones are documented to refuse."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "provider-key-for-tests"


def _chat(number, text, call):
    message = {"role": "assistant", "content": text}
    pieces = [{"role": "assistant", "content": text}]
    if call:
        name, arguments = call[0], json.dumps(call[1])
        opening = {"id": f"live_call_{number}", "type": "function"}
        message["tool_calls"] = [opening | {"function": {"name": name, "arguments": arguments}}]
        pieces.append({"tool_calls": [opening | {"index": 0, "function": {"name": name, "arguments": ""}}]})
        pieces += [{"tool_calls": [{"index": 0, "function": {"arguments": letter}}]} for letter in arguments]
    head = {"id": f"live_{number}", "created": 1, "model": "gpt-4o-mini"}
    end = {"index": 0, "finish_reason": "tool_calls" if call else "stop"}
    usage = {"usage": {"prompt_tokens": 1000, "completion_tokens": 100, "total_tokens": 1100}}
    choices = [*({"index": 0, "delta": piece} for piece in pieces), end | {"delta": {}}]
    events = [head | {"object": "chat.completion.chunk", "choices": [choice]} for choice in choices]
    return head | usage | {"object": "chat.completion", "choices": [end | {"message": message}]}, events


def _responses(number, text, call):
    item = {"id": f"live_item_{number}", "status": "completed"}
    if call:
        item |= {"type": "function_call", "call_id": f"live_call_{number}", "name": call[0]}
        item["arguments"] = json.dumps(call[1])
    else:
        item |= {"type": "message", "role": "assistant"}
        item["content"] = [{"type": "output_text", "text": text, "annotations": []}]
    whole = {"id": f"live_{number}", "object": "response", "created_at": 1, "model": "gpt-4o-mini", "output": [item]}
    details = {"input_tokens_details": {"cached_tokens": 0}, "output_tokens_details": {"reasoning_tokens": 0}}
    whole |= {"status": "completed", "usage": {"input_tokens": 1000, "output_tokens": 100, "total_tokens": 1100}}
    whole["usage"] |= details
    return whole, [
        {"type": "response.created", "response": whole | {"output": []}},
        {"type": "response.output_item.added", "output_index": 0, "item": item},
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": whole},
    ]


def _messages(number, text, call):
    if call:
        block = {"type": "tool_use", "id": f"live_call_{number}", "name": call[0], "input": call[1]}
        start = block | {"input": {}}
        deltas = [{"type": "input_json_delta", "partial_json": letter} for letter in json.dumps(call[1])]
    else:
        block, start = {"type": "text", "text": text}, {"type": "text", "text": ""}
        deltas = [{"type": "text_delta", "text": text}]
    usage, end = {"input_tokens": 1000, "output_tokens": 100}, {"stop_reason": "tool_use" if call else "end_turn"}
    whole = {"id": f"live_{number}", "type": "message", "role": "assistant", "model": "claude", "usage": usage}
    return whole | end | {"content": [block]}, [
        {"type": "message_start", "message": whole | {"content": []}},
        {"type": "content_block_start", "index": 0, "content_block": start},
        *({"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas),
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": end, "usage": usage},
        {"type": "message_stop"},
    ]


_APIS = {"/v1/chat/completions": _chat, "/v1/responses": _responses, "/v1/messages": _messages}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        provider = self.server
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        provider.requests.append(body)
        provider.headers.append({name.lower(): value for name, value in self.headers.items()})
        key = self.headers.get("x-api-key") or self.headers["authorization"].removeprefix("Bearer ")
        items = body["input"] if isinstance(body.get("input"), list) else []
        ids = [body.get("previous_response_id"), *(item.get("id") for item in items)]
        if key != KEY:
            return self._send(401, json.dumps({"error": {"message": f"Incorrect API key: {key}"}}))
        if unknown := [each for each in ids if each and not each.startswith("live_")]:
            return self._send(404, json.dumps({"error": {"message": f"Item {unknown[0]} not found"}}))
        turn = provider.turns.pop(0) if provider.turns else "Live answer."
        if isinstance(turn, dict):
            return self._send(**turn)
        text, call = (turn, None) if isinstance(turn, str) else (None, turn)
        whole, events = _APIS[self.path](len(provider.requests), text, call)
        if "instructions" in body:  # A response repeats them, and instrumentations read them there.
            whole["instructions"] = body["instructions"]
        if not body.get("stream"):
            return self._send(200, json.dumps(whole))
        named = ((f"event: {event['type']}\r\n" if "type" in event else "", json.dumps(event)) for event in events)
        return self._send(200, "".join(f"{name}data: {data}\r\n\r\n" for name, data in named), "text/event-stream")

    def _send(self, status, text, content_type="application/json", location=None):
        self.send_response(status)
        self.send_header("content-type", content_type)
        if location:
            self.send_header("location", location)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


class MockProvider(ThreadingHTTPServer):
    """A turn is a text, a tool's (name, arguments), or a raw answer as a dict with its `status` and `text`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.turns, self.requests, self.headers = [], [], []
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.environment = {
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "OPENAI_API_KEY": KEY,
            "ANTHROPIC_BASE_URL": self.url,
            "ANTHROPIC_API_KEY": KEY,
        }

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
