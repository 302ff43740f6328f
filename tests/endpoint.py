"""An OpenAI-compatible endpoint on loopback, which replies as a test tells it to."""

import json
import math
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def completion(text, candidates=None, finish="stop", **rest):
    """`candidates` are the probabilities of the tokens that could have opened the text."""
    choice = {"message": {"content": text}, "finish_reason": finish}
    if candidates:
        listed = [{"token": token, "logprob": math.log(p)} for token, p in candidates.items()]
        choice["logprobs"] = {"content": [listed[0] | {"top_logprobs": listed}]}
    return {"body": json.dumps({"choices": [choice], **rest})}


def error(status, message="", **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return {"status": status, "body": json.dumps({"error": {"message": message}}), "headers": headers}


def prompt_of(request):
    return request["messages"][0]["content"]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        self.server.addressed.add((self.path, self.headers["Authorization"]))
        self.server.headers.append({name.lower(): value for name, value in self.headers.items()})
        step = self.server.script.pop(0) if self.server.script else self.server.answer(request)
        if step.get("silent"):
            self.rfile.read(1)  # Until the client gives up.
            return
        body = step.get("body", "").encode()
        self.send_response(step.get("status", 200), step.get("reason"))
        for name, value in {"Content-Length": len(body), **step.get("headers", {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def endpoint():
    """It plays its `script`, and then calls `answer`, which by default repeats the prompt."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        server.requests = []
        server.addressed = set()
        server.headers = []
        server.script = []
        server.answer = lambda request: completion(prompt_of(request))
        threading.Thread(target=server.serve_forever, args=(0.005,)).start()
        try:
            yield server
        finally:
            server.shutdown()
