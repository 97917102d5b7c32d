"""Runs a client against a stand-in for the Messages API, in a network namespace that has only loopback.

    unshare -rn python scripted_model.py REQUESTS.jsonl CLIENT ARGUMENTS...

The model follows the queue's instructions to the letter. Each message is a shell command, and that is its work.
"""

import fcntl
import json
import os
import re
import socket
import struct
import subprocess
import sys
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SET_INTERFACE_FLAGS, UP = 0x8914, 1


def blocks(message):
    content = message["content"]
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def next_command(messages):
    """The next shell command for the model to run, or None to end the turn."""
    spoke = max((index for index, one in enumerate(messages) if one["role"] == "assistant"), default=-1)
    heard = [block for message in messages[spoke + 1 :] for block in blocks(message)]
    result = next((block for block in heard if block["type"] == "tool_result"), None)
    if not result:
        asked = re.search(r"Run `([^`]* claim)`|Please run: (.*)", "\n".join(block.get("text", "") for block in heard))
        return asked and (asked[1] or asked[2])
    output = "".join(block["text"] for block in blocks(result)).partition("<system-reminder>")[0].strip()
    ran = [block["input"]["command"] for one in messages for block in blocks(one) if block["type"] == "tool_use"]
    if ran[-1].endswith(" claim"):
        return ran[-1].removesuffix("claim") + f"show {output}" if output.startswith("q-") else None
    if " show q-" in ran[-1]:
        return output
    if " done q-" in ran[-1]:
        return ran[-1].partition("done q-")[0] + "claim"
    if len(ran) > 1 and " show q-" in ran[-2]:
        return ran[-2].replace(" show ", " retry " if result.get("is_error") else " done ")
    return None


def events(request):
    command = request.get("tools") and next_command(request["messages"])
    if command:
        block = {"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex}", "name": "Bash", "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps({"command": command})}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "That is all."}
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{uuid.uuid4().hex}", "type": "message", "role": "assistant", "model": request["model"]}
    yield {"type": "message_start", "message": {**message, "content": [], "usage": usage}}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    yield {"type": "message_delta", "delta": {"stop_reason": "tool_use" if command else "end_turn"}, "usage": usage}
    yield {"type": "message_stop"}


class Model(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path.partition("?")[0] != "/v1/messages":
            return self.send_error(404)
        with open(sys.argv[1], "a") as log:
            print(json.dumps(request), file=log)
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in events(request):
            self.wfile.write(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())
        return None

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    with socket.socket() as probe:
        fcntl.ioctl(probe, SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", UP))
    server = ThreadingHTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    model = {"ANTHROPIC_BASE_URL": f"http://127.0.0.1:{server.server_port}", "ANTHROPIC_API_KEY": "scripted"}
    sys.exit(subprocess.run(sys.argv[2:], env=os.environ | model, check=False).returncode)
