"""Where a hosted model is, and its key, which is kept out of messages, logs and files."""

import json
import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from urllib.parse import SplitResult, parse_qsl, quote, urlsplit

from loco_ray.errors import InputError

ROUTE = "/chat/completions"
# These log status lines and headers, where a server could echo the key.
_LOGGERS = ("openai._base_client", "httpx2", "httpcore2.http11", "httpcore2.http2", "httpcore2.proxy")
# Local servers are given keys such as "x" or "none", and hiding those would garble every reply.
_SHORTEST_SECRET = 8
_AZURE_VERSION = "api-version"
_START_OF_A_WEB_TOKEN = "eyJ"


@dataclass(frozen=True)
class Endpoint:
    """The key is read from the environment when it is needed, and never kept. A server that needs none gets none."""

    base_url: str
    name: str
    key_variable: str = "OPENAI_API_KEY"
    concurrency: int = 4
    retries: int = 5
    timeout: float = 300
    system: str = ""
    """The system prompt of every request."""

    def __post_init__(self) -> None:
        if not _is_web_address(self.base_url):
            raise InputError("the hosted model's base URL must be like https://HOST/v1.")
        if "@" in self._parts.netloc or self.query.keys() - {_AZURE_VERSION}:
            raise InputError(
                f"the hosted model's base URL must hold no password, and no query but {_AZURE_VERSION}. "
                "A key belongs in a variable."
            )
        if not re.fullmatch(r"[A-Za-z_]\w*", self.key_variable):
            raise InputError("key_variable must be the name of an environment variable, not the key itself.")
        if self.concurrency < 1 or self.retries < 0 or self.timeout <= 0:
            raise InputError("a hosted model needs a concurrency and a timeout above 0, and 0 or more retries.")

    @property
    def _parts(self) -> SplitResult:
        return urlsplit(self.base_url)

    @property
    def root(self) -> str:
        """The URL that the routes lie under, with no query."""
        return re.split("[?#]", self.base_url)[0].rstrip("/").removesuffix(ROUTE)

    @property
    def query(self) -> dict[str, str]:
        return dict(parse_qsl(self._parts.query, keep_blank_values=True))

    @property
    def url(self) -> str:
        return self.root + ROUTE + (f"?{self._parts.query}" if self.query else "")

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

    def key_headers(self) -> dict[str, str]:
        """Azure takes a key in a header of its own, and a signed-in user's token in the usual one."""
        if not (key := self.key):
            return {}
        is_azure_key = _AZURE_VERSION in self.query and not key.startswith(_START_OF_A_WEB_TOKEN)
        return {"Authorization": f"Bearer {key}"} | ({"api-key": key} if is_azure_key else {})

    @contextmanager
    def key_hidden_from_logs(self) -> Iterator[None]:
        def hide(record: logging.LogRecord) -> bool:
            record.msg = self.without_key(record.getMessage())
            record.args = ()
            return True

        for name in _LOGGERS:
            logging.getLogger(name).addFilter(hide)
        try:
            yield
        finally:
            for name in _LOGGERS:
                logging.getLogger(name).removeFilter(hide)


def _is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0 and url.isprintable()
    except ValueError:
        return False
