"""Where a hosted model is, and its key, which is kept out of messages, logs and files."""

import json
import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from urllib.parse import quote

import httpx

from loco_ray.errors import InputError

# These log status lines and headers, where a server could echo the key.
_LOGGERS = ("httpx", "httpcore.http11", "httpcore.http2", "httpcore.proxy")
# Local servers are given keys such as "x" or "none", and hiding those would garble every reply.
_SHORTEST_SECRET = 8


@dataclass(frozen=True)
class Endpoint:
    """The key is read from the environment when it is needed, and never kept. A server that needs none gets none."""

    base_url: str
    name: str
    key_variable: str = "OPENAI_API_KEY"
    concurrency: int = 4
    retries: int = 5
    timeout: float = 300

    def __post_init__(self) -> None:
        try:
            url = httpx.URL(self.base_url)
        except httpx.InvalidURL:
            url = httpx.URL()
        if url.scheme not in ("http", "https") or not url.host:
            raise InputError("the hosted model's base URL must be like https://HOST/v1.")
        if url.userinfo or url.query:
            raise InputError("the hosted model's base URL must hold no password or query. Put the key in a variable.")
        if not re.fullmatch(r"[A-Za-z_]\w*", self.key_variable):
            raise InputError("key_variable must be the name of an environment variable, not the key itself.")
        if self.concurrency < 1 or self.retries < 0 or self.timeout <= 0:
            raise InputError("a hosted model needs a concurrency and a timeout above 0, and 0 or more retries.")

    @property
    def url(self) -> str:
        return self.base_url.rstrip("/").removesuffix("/chat/completions") + "/chat/completions"

    @property
    def key(self) -> str:
        key = os.environ.get(self.key_variable, "").strip()
        if not re.fullmatch(r"[!-~]*", key):
            raise InputError(f"the key in {self.key_variable} has a space or a character that no header can carry.")
        return key

    def without_key(self, text: str) -> str:
        key = self.key
        if len(key) < _SHORTEST_SECRET:
            return text
        escaped = json.dumps(key)[1:-1]
        for form in (escaped.replace("/", r"\/"), escaped, quote(key, safe=""), key):
            text = text.replace(form, "[key]")
        return text

    @contextmanager
    def connect(self) -> Iterator[httpx.Client]:
        def hide(record: logging.LogRecord) -> bool:
            record.msg = self.without_key(record.getMessage())
            record.args = ()
            return True

        headers = {"Authorization": f"Bearer {self.key}"} if self.key else {}
        limits = httpx.Limits(max_connections=self.concurrency)
        for name in _LOGGERS:
            logging.getLogger(name).addFilter(hide)
        try:
            with httpx.Client(headers=headers, timeout=self.timeout, limits=limits) as client:
                yield client
        finally:
            for name in _LOGGERS:
                logging.getLogger(name).removeFilter(hide)
