"""Gemini's generateContent. Its count of input has the cache in, and its count of output leaves the thinking out."""

import json
import re

PATH = re.compile(r"/models/(?P<model>[^/:]+):(?P<method>generateContent|streamGenerateContent)$")


def conversation(request):
    return {"instructions": request.get("systemInstruction"), "messages": request.get("contents")}


def response(reply, model):
    parts = [] if reply.text is None else [{"text": reply.text}]
    parts += [{"functionCall": {"name": name, "args": json.loads(args)}} for _, name, args in reply.calls]
    read, written = reply.tokens
    return {
        "responseId": f"response-{reply.number}",
        "modelVersion": model,
        "candidates": [{"index": 0, "content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
        "usageMetadata": {
            "promptTokenCount": read,
            "cachedContentTokenCount": reply.cache_read,
            "candidatesTokenCount": written - reply.thinking,
            "thoughtsTokenCount": reply.thinking,
            "totalTokenCount": read + written,
        },
    }


def answer(reply, path, _request):
    if reply.status != 200:
        error = {"code": reply.status, "message": reply.refusal, "status": "INVALID_ARGUMENT"}
        return json.dumps({"error": error}), "application/json"
    asked = PATH.search(path)
    whole = json.dumps(response(reply, asked["model"]))
    if asked["method"] == "streamGenerateContent":
        return f"data: {whole}\r\n\r\n", "text/event-stream"
    return whole, "application/json"
