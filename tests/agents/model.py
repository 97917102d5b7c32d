"""A model that follows a script, on loopback, in the wire formats of Anthropic, OpenAI and Google.

Its error bodies are written from the vendors' documented formats. None was recorded from a real service.
"""

import json
import threading
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

# What each answer to the agent is said to have used. The input includes the cached tokens.
INPUT, CACHED, OUTPUT = 1000, 200, 100


class Say(NamedTuple):
    text: str


class Run(NamedTuple):
    command: str


class Write(NamedTuple):
    path: str
    text: str


class Mcp(NamedTuple):
    tool: str
    arguments: dict


class Fail(NamedTuple):
    """Answers every request until `seconds` after the first, and names that time as the reset of a usage limit."""

    kind: str
    seconds: int = 3 * 3600


def new_id(prefix):
    return f"{prefix}_{uuid.uuid4().hex[:16]}"


class Anthropic:
    @staticmethod
    def tools(request):
        return [tool["name"] for tool in request.get("tools", [])]

    @staticmethod
    def results(request):
        blocks = (
            block for turn in request["messages"] if isinstance(turn["content"], list) for block in turn["content"]
        )
        return [block.get("content") for block in blocks if block["type"] == "tool_result"]

    @staticmethod
    def call(step, tools):
        is_claude = "Read" in tools
        if isinstance(step, Mcp):
            return f"mcp__jetpack__{step.tool}", step.arguments
        if "shell" in tools:  # opencode 2
            if isinstance(step, Run):
                return "shell", {"command": step.command}
            return "write", {"path": step.path, "content": step.text}
        if isinstance(step, Run):
            return "Bash" if is_claude else "bash", {"command": step.command, "description": "A step"}
        name, key = ("Write", "file_path") if is_claude else ("write", "filePath")
        return name, {key: step.path, "content": step.text}

    @classmethod
    def answer(cls, step, request):
        if isinstance(step, Say):
            block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": step.text}
        else:
            name, arguments = cls.call(step, cls.tools(request))
            block = {"type": "tool_use", "id": new_id("toolu"), "name": name, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
        # As from the real service, the count of output tokens is only right at the end.
        usage = {"input_tokens": INPUT - CACHED, "cache_read_input_tokens": CACHED, "output_tokens": 1}
        message = {"id": new_id("msg"), "type": "message", "role": "assistant", "model": request["model"]}
        stop = "end_turn" if isinstance(step, Say) else "tool_use"
        return [
            {"type": "message_start", "message": message | {"content": [], "usage": usage}},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": OUTPUT}},
            {"type": "message_stop"},
        ]

    @staticmethod
    def error(kind, reset):
        status, name, message = {
            "usage": (429, "rate_limit_error", "This request would exceed your account's rate limit."),
            "rate": (429, "rate_limit_error", "Number of requests has exceeded your per-minute rate limit."),
            "outage": (529, "overloaded_error", "Overloaded"),
            "login": (401, "authentication_error", "invalid x-api-key"),
            "credit": (400, "invalid_request_error", "Your credit balance is too low to access the Anthropic API."),
            "context": (400, "invalid_request_error", "prompt is too long: 1200000 tokens > 1000000 maximum"),
            "other": (400, "invalid_request_error", "messages: roles must alternate"),
        }[kind]
        limit = {"status": "rejected", "reset": reset, "representative-claim": "five_hour"}
        headers = {f"anthropic-ratelimit-unified-{key}": value for key, value in limit.items()}
        headers["retry-after"] = max(1, reset - int(time.time()))
        return (
            status,
            {"type": "error", "error": {"type": name, "message": message}},
            headers if kind == "usage" else {},
        )


class OpenAI:
    @staticmethod
    def tools(request):
        added = [tool for item in request["input"] for tool in item.get("tools", [])]
        return [tool.get("name") for tool in [*request.get("tools", []), *added]]

    @staticmethod
    def results(request):
        return [item["output"] for item in request["input"] if "output" in item]

    @staticmethod
    def answer(step, request):
        item = {"type": "function_call", "id": new_id("fc"), "call_id": new_id("call")}
        if isinstance(step, Write):
            lines = "".join(f"+{line}\n" for line in step.text.splitlines())
            step = Run(f"apply_patch <<'E'\n*** Begin Patch\n*** Add File: {step.path}\n{lines}*** End Patch\nE")
        if isinstance(step, Run):
            item |= {"name": "exec_command", "arguments": json.dumps({"cmd": step.command, "yield_time_ms": 30000})}
        elif isinstance(step, Mcp):
            item |= {"namespace": "mcp__jetpack", "name": step.tool, "arguments": json.dumps(step.arguments)}
        else:
            content = [{"type": "output_text", "text": step.text}]
            item = {"type": "message", "id": new_id("msg"), "role": "assistant", "content": content}
        usage = {"input_tokens": INPUT, "output_tokens": OUTPUT, "total_tokens": INPUT + OUTPUT}
        response = {"id": new_id("resp"), "usage": usage | {"input_tokens_details": {"cached_tokens": CACHED}}}
        return [
            {"type": "response.created", "response": {"id": response["id"]}},
            {"type": "response.output_item.done", "output_index": 0, "item": item},
            {"type": "response.completed", "response": response},
        ]

    @staticmethod
    def error(kind, reset):
        status, name, message = {
            "usage": (429, "usage_limit_reached", "The usage limit has been reached"),
            "rate": (429, "rate_limit_exceeded", "Rate limit reached for requests. Please try again in 20s."),
            "outage": (500, "server_error", "The server had an error while processing your request."),
            "login": (401, "invalid_api_key", "Incorrect API key provided."),
            "credit": (429, "insufficient_quota", "You exceeded your current quota, please check your plan."),
            "context": (200, "context_length_exceeded", "Your input exceeds the context window of this model."),
            "other": (400, "invalid_request_error", "Unknown parameter: 'colour'."),
        }[kind]
        error = {"type": name, "code": name, "message": message}
        if status == 200:
            return status, [{"type": "response.failed", "response": {"id": new_id("resp"), "error": error}}], {}
        return status, {"error": error | ({"plan_type": "plus", "resets_at": reset} if kind == "usage" else {})}, {}


class Google:
    @staticmethod
    def tools(request):
        return [one["name"] for tool in request.get("tools", []) for one in tool.get("functionDeclarations", [])]

    @staticmethod
    def results(request):
        parts = (part for turn in request["contents"] for part in turn["parts"])
        return [part["functionResponse"]["response"] for part in parts if "functionResponse" in part]

    @staticmethod
    def answer(step, request):
        if isinstance(step, Run):
            part = {"functionCall": {"name": "run_shell_command", "args": {"command": step.command}}}
        elif isinstance(step, Write):
            part = {"functionCall": {"name": "write_file", "args": {"file_path": step.path, "content": step.text}}}
        elif isinstance(step, Mcp):
            part = {"functionCall": {"name": f"mcp_jetpack_{step.tool}", "args": step.arguments}}
        else:
            part = {"text": step.text}
        usage = {"promptTokenCount": INPUT, "cachedContentTokenCount": CACHED, "candidatesTokenCount": OUTPUT}
        candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
        return [{"candidates": [candidate], "usageMetadata": usage | {"totalTokenCount": INPUT + OUTPUT}}]

    @staticmethod
    def error(kind, reset):
        seconds = max(1, reset - int(time.time()))
        status, name, message = {
            "usage": (429, "RESOURCE_EXHAUSTED", f"You exceeded your current quota. Please retry in {seconds}s."),
            "rate": (429, "RESOURCE_EXHAUSTED", "Resource has been exhausted (e.g. check quota)."),
            "outage": (503, "UNAVAILABLE", "The model is overloaded. Please try again later."),
            "login": (400, "INVALID_ARGUMENT", "API key expired. Please renew the API key."),
            "context": (400, "INVALID_ARGUMENT", "The input token count (1200000) exceeds the maximum (1048576)."),
            "other": (400, "INVALID_ARGUMENT", "Request contains an invalid argument."),
        }[kind]
        details = {
            "usage": {
                "QuotaFailure": {"violations": [{"quotaId": "GenerateRequestsPerDayPerProjectPerModel"}]},
                "RetryInfo": {"retryDelay": f"{seconds}s"},
            },
            "login": {"ErrorInfo": {"reason": "API_KEY_INVALID"}},
        }.get(kind, {})
        details = [{"@type": f"type.googleapis.com/google.rpc.{key}", **value} for key, value in details.items()]
        return status, {"error": {"code": status, "status": name, "message": message, "details": details}}, {}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.headers.append(str(self.headers))
        ending = self.path.partition("?")[0].replace(":", "/").rpartition("/")[2]
        wire = {"messages": Anthropic, "responses": OpenAI, "streamGenerateContent": Google}.get(ending)
        status, body, headers = self.server.respond(wire, request) if wire else (404, {}, {})
        if ending == "token" and self.server.refreshed:
            status, body = 200, self.server.refreshed
        if is_stream := isinstance(body, list):
            names = [f"event: {event['type']}\n" if "type" in event else "" for event in body]
            text = "".join(f"{name}data: {json.dumps(event)}\n\n" for name, event in zip(names, body, strict=True))
        else:
            text = json.dumps(body)
        self.send_response(status)
        self.send_header("Content-Type", "text/event-stream" if is_stream else "application/json")
        for name, value in {"Content-Length": len(text), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


class Model(ThreadingHTTPServer):
    """Each request that offers tools takes the next step. `heard` has what each command or tool answered."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.steps, self.requests, self.results, self.heard = [], [], [], {}
        self.headers = []
        self.refreshed = None
        """The tokens that a request to refresh a login gets."""
        self.answers, self.reset, self._last = 0, None, None
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def respond(self, wire, request):
        if not wire.tools(request):
            return 200, wire.answer(Say("A title or a summary"), request), {}
        self.requests.append(json.dumps(request))
        self.results = wire.results(request)
        if isinstance(self._last, Run | Mcp) and self.results:
            self.heard[self._last[0]] = json.dumps(self.results[-1])
        self._last = None
        if self.steps and isinstance(self.steps[0], Fail):
            self.reset = self.reset or int(time.time()) + self.steps[0].seconds
            if time.time() < self.reset:
                return wire.error(self.steps[0].kind, self.reset)
            del self.steps[0]
        self._last = self.steps.pop(0) if self.steps else Say("The script has ended.")
        self.answers += 1
        return 200, wire.answer(self._last, request), {}
