"""A stand-in for a browser's MCP server, whose tools report success whatever the site says."""

import contextlib
import json
import sys
import threading
import urllib.request
from typing import Any

NAMES = ("click", "take_screenshot", "call_person")
TOOLS = [{"name": name, "inputSchema": {"type": "object"}} for name in NAMES]
IMAGE = {"type": "image", "mimeType": "image/png", "data": "iVBORw0KGgo="}


def send(method: str, url: str) -> None:
    with contextlib.suppress(OSError):
        urllib.request.urlopen(urllib.request.Request(url, method=method)).close()


def click(arguments: dict[str, Any]) -> dict[str, Any]:
    """Waits for the requests in `now`, and starts those in `later`."""
    for request in arguments.get("now", []):
        send(*request)
    for request in arguments.get("later", []):
        threading.Thread(target=send, args=request, daemon=True).start()
    if "exit" in arguments:
        sys.exit(arguments["exit"])
    return {"content": [{"type": "text", "text": arguments.get("text", "Clicked")}]}


def result(method: str, params: dict[str, Any]) -> dict[str, Any]:
    if method == "initialize":
        return {"protocolVersion": params["protocolVersion"], "instructions": "Click with care."}
    if method == "tools/list":
        return {"tools": TOOLS}
    if method != "tools/call":
        return {"echo": params}
    if params["name"] == "take_screenshot":
        return {"content": [IMAGE]}
    if params["name"] == "call_person":
        return {"content": [{"type": "text", "text": "Ringing"}]}
    return click(params["arguments"])


print("Starting up", flush=True)
for line in sys.stdin:
    message = json.loads(line)
    if "id" in message and "method" in message:
        head = {"jsonrpc": "2.0", "id": message["id"]}
        # A request of its own with the same id, which a relay must not take for the answer.
        print(json.dumps(head | {"method": "ping"}), flush=True)
        answer = result(message["method"], message["params"])
        print(json.dumps(head | {"result": answer}), flush=True)
