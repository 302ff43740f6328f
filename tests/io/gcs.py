"""A mock of the part of Google Cloud Storage's JSON API that pyarrow uses, on loopback.

As for the usual role, objects may be read and written, and the bucket itself may not be looked at.
"""

import json
import subprocess
import sys
from contextlib import contextmanager
from datetime import timedelta
from email.parser import BytesParser
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest.mock import patch
from urllib.parse import parse_qsl, unquote, urlsplit

import httpx
from pyarrow.fs import GcsFileSystem


class _Bucket(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle_request(self):
        url, objects = urlsplit(self.path), self.server.objects
        query, body = dict(parse_qsl(url.query)), self.rfile.read(int(self.headers.get("Content-Length", 0)))
        _, is_about_objects, name = url.path.partition("/b/bucket/o")
        name = unquote(name[1:])
        if not is_about_objects:
            self.refuse(403, "The caller does not have storage.buckets.get access.")
        elif self.command in ("POST", "PUT"):
            self.upload(query, body)
        elif not name:
            self.list_objects(query.get("prefix", ""), query.get("delimiter"))
        elif name not in objects:
            self.refuse(404, "No such object.")
        elif self.command == "DELETE":
            del objects[name]
            self.reply(204, b"")
        elif query.get("alt") == "media":
            start = int(self.headers.get("Range", "bytes=0-").removeprefix("bytes=").partition("-")[0])
            self.reply(200, objects[name][start:], {"x-goog-generation": "1"})
        else:
            self.reply(200, self.about(name))

    do_GET = do_POST = do_PUT = do_DELETE = handle_request

    def upload(self, query, body):
        if query.get("uploadType") == "resumable":
            name = query.get("name") or json.loads(body)["name"]
            self.server.drafts.append([name, b""])
            place = f"http://{self.headers['Host']}/upload/storage/v1/b/bucket/o?draft={len(self.server.drafts) - 1}"
            return self.reply(200, b"", {"Location": place})
        if "draft" in query:
            draft = self.server.drafts[int(query["draft"])]
            draft[1] += body
            name, body = draft
            if self.headers["Content-Range"].endswith("/*"):
                return self.reply(308, b"", {"Range": f"bytes=0-{len(body) - 1}"} if body else {})
        else:
            whole = BytesParser().parsebytes(f"Content-Type: {self.headers['Content-Type']}\n\n".encode() + body)
            name, body = query["name"], whole.get_payload(1).get_payload(decode=True) if whole.is_multipart() else body
        self.server.objects[name] = body
        return self.reply(200, self.about(name))

    def list_objects(self, prefix, delimiter):
        names = sorted(name for name in self.server.objects if name.startswith(prefix))
        deeper = [name for name in names if delimiter and delimiter in name[len(prefix) :]]
        folders = {name[: name.index(delimiter, len(prefix)) + 1] for name in deeper}
        self.reply(200, {"items": [self.about(name) for name in names if name not in deeper], "prefixes": [*folders]})

    def about(self, name):
        size, time = str(len(self.server.objects[name])), "2026-01-01T00:00:00Z"
        return {"bucket": "bucket", "name": name, "size": size, "generation": "1", "updated": time, "timeCreated": time}

    def refuse(self, status, message):
        self.reply(status, {"error": {"code": status, "message": message}})

    def reply(self, status, content, headers=None):
        body = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def mock_bucket():
    """Yields a function that lists gs://bucket. The client is anonymous, so it looks for credentials nowhere.

    The server has a process of its own, since pyarrow makes some requests without letting other threads run.
    """
    with subprocess.Popen([sys.executable, "-m", "tests.io.gcs"], stdout=subprocess.PIPE, text=True) as server:
        address = f"127.0.0.1:{int(server.stdout.readline())}"
        client = GcsFileSystem(
            anonymous=True, scheme="http", endpoint_override=address, retry_time_limit=timedelta(seconds=5)
        )
        try:
            with patch("loco_ray.io.storage._filesystem", return_value=client):
                yield lambda: [each["name"] for each in httpx.get(f"http://{address}/b/bucket/o").json()["items"]]
        finally:
            server.kill()


if __name__ == "__main__":
    with ThreadingHTTPServer(("127.0.0.1", 0), _Bucket) as bucket:
        bucket.objects, bucket.drafts = {}, []
        print(bucket.server_port, flush=True)
        bucket.serve_forever()
