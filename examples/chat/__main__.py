import argparse
from pathlib import Path

import spanlane_sdk as spanlane
import uvicorn

from examples.chat.app import create_app
from examples.chat.history import History

parser = argparse.ArgumentParser(prog="python -m examples.chat", description="A chat app with the debug sidebar.")
parser.add_argument("--port", type=int, default=8000)
parser.add_argument("--history", type=Path, default=Path(".cache/example-chat.sqlite"), help="where chats are saved")
arguments = parser.parse_args()

spanlane.init("example-chat")
uvicorn.run(create_app(History(arguments.history)), host="127.0.0.1", port=arguments.port, access_log=False)
