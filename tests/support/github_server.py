"""Serves a mock GitHub on loopback. gh and git reach it as their proxy, and it forwards nothing."""

import json
import subprocess
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import urlsplit


class Request(NamedTuple):
    method: str
    path: str
    query: str
    headers: dict
    body: bytes


class Response(NamedTuple):
    body: object
    """Bytes, or else what JSON can hold."""
    status: int = 200
    headers: tuple = ()


def git_response(request, folder, environment):
    """A fetch from, or a push to, a bare repository under `folder`."""
    variables = {
        "GIT_PROJECT_ROOT": str(folder),
        "GIT_HTTP_EXPORT_ALL": "1",
        "REMOTE_USER": "me",
        "REQUEST_METHOD": request.method,
        "PATH_INFO": request.path,
        "QUERY_STRING": request.query,
        "CONTENT_TYPE": request.headers.get("content-type", ""),
        "HTTP_CONTENT_ENCODING": request.headers.get("content-encoding", ""),
    }
    done = subprocess.run(["git", "http-backend"], input=request.body, env=environment | variables, capture_output=True)
    head, _, body = done.stdout.partition(b"\r\n\r\n")
    headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
    return Response(body, int(headers.pop("Status", "200")[:3]), tuple(headers.items()))


class Server(ThreadingHTTPServer):
    def __init__(self, respond):
        super().__init__(("127.0.0.1", 0), Handler)
        self.respond = respond
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def serve(self):
        address = urlsplit(self.path)
        headers = {name.lower(): value for name, value in self.headers.items()}
        body = self.rfile.read(int(headers.get("content-length", 0)))
        response = self.server.respond(Request(self.command, address.path, address.query, headers, body))
        if response is None:  # The connection is lost.
            return
        self.send_response(response.status)
        sent = response.body
        if not isinstance(sent, bytes):
            sent = json.dumps(sent).encode()
            self.send_header("Content-Type", "application/json; charset=utf-8")
        for name, value in (*response.headers, ("Content-Length", len(sent))):
            self.send_header(name, value)
        with suppress(ConnectionError):  # The caller has been killed.
            self.end_headers()
            self.wfile.write(sent)

    do_GET = do_POST = do_PATCH = do_PUT = do_DELETE = serve

    def log_message(self, *_):
        pass
