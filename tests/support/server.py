"""A scripted OpenAI-compatible server on the loopback interface.

    with ScriptedServer(lambda body, index: HttpError(503) if index == 0 else "cats") as server:
        Endpoint("openai", "model", base_url=server.url)

The script runs on each request's own thread. `index` counts requests in order of arrival.
"""

import json
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from presto_prompt._messages import estimate_tokens


@dataclass
class Completion:
    """A reply in detail. `usage` replaces the plausible default, and `{}` leaves it out."""

    content: Any
    finish_reason: str = "stop"
    usage: dict | None = None
    message: dict = field(default_factory=dict)


@dataclass
class HttpError:
    """An error in OpenAI's shape."""

    status: int
    message: str = "scripted error"
    code: str | int | None = None
    type: str | None = None
    param: str | None = None
    headers: dict = field(default_factory=dict)


@dataclass
class Raw:
    """Any body, as text or as JSON. It counts as billed when the status is 200."""

    body: Any
    status: int = 200
    headers: dict = field(default_factory=dict)


@dataclass
class Delay:
    seconds: float
    then: Any


class Drop:
    """Close the connection without an answer."""


class Hang:
    """Give no answer while the server runs."""


def null_content():
    return Completion(None)


def error_in_200(message="scripted error", code=502):
    return HttpError(200, message, code)


@dataclass
class Received:
    """One request. Header names are in lower case, and `usage` is that of its reply."""

    body: dict
    headers: dict
    path: str
    billed: bool = True
    usage: dict | None = None


class ScriptedServer:
    """Answers each request with what `script(body, index)` returns: a str or a value above.

    An exception in the script is raised again when the `with` block ends.
    """

    def __init__(self, script: Callable[[dict, int], Any]):
        self.script = script
        self.requests: list[Received] = []
        self.peak_in_flight = 0
        self.connections = 0
        self._in_flight = 0
        self._lock = threading.Lock()
        self._stopped = threading.Event()
        self._errors: list[BaseException] = []

    @property
    def billed(self) -> int:
        """Requests that were answered with a reply or got no answer."""
        return sum(request.billed for request in self.requests)

    def __enter__(self):
        self._http = _Server(("127.0.0.1", 0), _Handler)
        self._http.owner = self
        self.url = f"http://127.0.0.1:{self._http.server_port}/v1"
        threading.Thread(target=self._http.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._stopped.set()
        self._http.shutdown()
        self._http.server_close()
        if self._errors:
            raise self._errors[0]

    def _answer(self, request: Received) -> Raw | None:
        if self._stopped.is_set():
            return None
        with self._lock:
            index = len(self.requests)
            self.requests.append(request)
            self._in_flight += 1
            self.peak_in_flight = max(self.peak_in_flight, self._in_flight)
        try:
            return self._perform(self.act(request, index), request)
        finally:
            with self._lock:
                self._in_flight -= 1

    def act(self, request: Received, index: int):
        if "/chat/completions" not in request.path:
            return HttpError(404, "Not Found")
        return self.script(request.body, index)

    def _perform(self, action, request: Received) -> Raw | None:
        match action:
            case str():
                return self._perform(Completion(action), request)
            case Completion():
                request.usage = _usage(request.body, action)
                return Raw(_completion_body(request, action))
            case HttpError(status, message, code, kind, param, headers):
                request.billed = False
                error = {"message": message, "code": code, "type": kind, "param": param}
                return Raw({"error": error}, status, headers)
            case Raw():
                request.billed = action.status == 200
                return action
            case Delay(seconds, then):
                self._stopped.wait(seconds)
                return self._perform(then, request)
            case Hang():
                self._stopped.wait()
                return None
            case Drop():
                return None
        raise TypeError(f"The script returned {action!r}")


def _usage(body, completion):
    if completion.usage is not None:
        return completion.usage
    prompt = sum(estimate_tokens(str(turn["content"] or "")) + 3 for turn in body["messages"])
    reply = estimate_tokens(str(completion.content or "")) + 1
    reply = min(reply, body.get("max_tokens") or body.get("max_completion_tokens") or reply)
    return {"prompt_tokens": prompt, "completion_tokens": reply, "total_tokens": prompt + reply}


def _completion_body(request, completion):
    message = {"role": "assistant", "content": completion.content, **completion.message}
    return {
        "id": "chatcmpl-scripted",
        "object": "chat.completion",
        "created": 0,
        "model": request.body.get("model"),
        "choices": [{"index": 0, "message": message, "finish_reason": completion.finish_reason}],
        **({"usage": request.usage} if request.usage else {}),
    }


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024
    owner: ScriptedServer

    def process_request(self, request, client_address):
        self.owner.connections += 1
        super().process_request(request, client_address)

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):
            self.owner._errors.append(sys.exception())


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1

    def do_POST(self):
        length = int(self.headers.get("Content-Length", -1))
        content = self.rfile.read(max(length, 0))
        headers = {name.lower(): value for name, value in self.headers.items()}
        answer = None
        if len(content) == length:  # a killed client leaves half a request
            answer = self.server.owner._answer(Received(json.loads(content), headers, self.path))
        if answer is None:
            self.close_connection = True
            return
        payload = (
            answer.body if isinstance(answer.body, str) else json.dumps(answer.body)
        ).encode()
        self.send_response(answer.status)
        defaults = {"Content-Type": "application/json", "Content-Length": len(payload)}
        for name, value in (defaults | answer.headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(payload)

    def log_message(self, *arguments):
        pass
