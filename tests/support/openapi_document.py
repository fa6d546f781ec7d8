"""Print the OpenAPI document that a fresh server serves. `make lint-js` makes the API's types from it."""

import json
import tempfile

from serving import Server

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as data, Server(data) as server:
        print(json.dumps(server.get("/openapi.json")))
