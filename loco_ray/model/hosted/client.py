"""The replies to many questions: from the cache where it has them, and otherwise from the endpoint, within a cap."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import TYPE_CHECKING

from loco_ray.errors import InputError
from loco_ray.io.files import hash_json, require_place, write_text
from loco_ray.io.storage import Location
from loco_ray.model.hosted.asking import Asker, Question
from loco_ray.model.hosted.completions import BLANK, Reply
from loco_ray.model.hosted.endpoint import Endpoint
from loco_ray.model.hosted.failures import Stopped
from loco_ray.progress import Bar, say, warn

if TYPE_CHECKING:
    from loco_ray.model.hosted.transport import Transport

_MOST_BLANKS_IN_A_ROW = 50
_CACHE_VERSION = 1


class ReplyCache:
    """Each reply is a file, so that an interrupt loses none. Of the question, only a hash is stored."""

    def __init__(self, folder: Location, endpoint: Endpoint) -> None:
        asked = [endpoint.url, endpoint.name, *filter(None, [endpoint.system])]
        self._folder = folder / "replies" / f"v{_CACHE_VERSION}" / hash_json(asked)[:16]

    def require_writable(self) -> None:
        require_place(self._path(None))

    def find(self, question: object) -> Reply | None:
        try:
            reply = Reply.model_validate_json(self._path(question).read_bytes())
        except (OSError, ValueError):  # Absent, or damaged.
            return None
        return None if reply.is_blank else reply

    def keep(self, question: object, reply: Reply) -> None:
        write_text(self._path(question), reply.model_dump_json(exclude_defaults=True))

    def _path(self, question: object) -> Location:
        return self._folder / f"{hash_json(question)[:32]}.json"


class HostedModel:
    def __init__(
        self, endpoint: Endpoint, cache_dir: Location, max_requests: int | None = None, fresh: bool = False
    ) -> None:
        """`max_requests` counts every request over its lifetime. If `fresh`, cached replies are replaced."""
        if max_requests is not None and max_requests < 0:
            raise InputError("the cap on requests must be 0 or more.")
        self.name = endpoint.name
        self._endpoint = endpoint
        self._cache = ReplyCache(cache_dir, endpoint)
        self._max_requests = max_requests
        self._fresh = fresh
        self._lock = threading.Lock()
        self._sent = 0
        self._asker = Asker(endpoint.name, endpoint.system)

    def replies(self, questions: Sequence[Question], title: str, unit: str) -> list[Reply]:
        """A reply for each question, in order. One that is blank is not cached."""
        found = {question: None if self._fresh else self._cache.find(question) for question in questions}
        missing = [question for question, reply in found.items() if reply is None]
        say(f"{self.name}: {len(missing):,} requests to make, and {len(found) - len(missing):,} replies in the cache.")
        self._require_room(len(missing))
        if missing:
            with Bar(title, len(missing), unit) as bar:
                found |= self._ask_all(missing, bar.advance)
        replies = {question: reply or BLANK for question, reply in found.items()}
        if filtered := sum(reply.is_filtered for reply in replies.values()):
            warn(f"{self.name}'s content filter blocked {filtered:,} of {len(found):,} questions.")
        if blank := sum(reply.is_blank for reply in replies.values()):
            warn(f"{self.name} sent no reply to {blank:,} of {len(found):,} questions. Another run asks them again.")
        return [replies[question] for question in questions]

    def _require_room(self, more: int) -> None:
        if self._max_requests is not None and self._sent + more > self._max_requests:
            kept = " The replies so far are cached." if self._sent else " Nothing was sent."
            raise InputError(
                f"asking {self.name} takes at least {self._sent + more:,} requests, and the cap is "
                f"{self._max_requests:,}.{kept} Raise --max-requests, or give fewer items."
            )

    def _count_request(self) -> None:
        with self._lock:
            self._require_room(1)
            self._sent += 1

    def _ask_all(self, questions: list[Question], on_done: Callable[[], None]) -> dict[Question, Reply]:
        from loco_ray.model.hosted.transport import connect  # The openai library is slow to import.

        self._cache.require_writable()
        replies, blanks_in_a_row = {}, 0
        with connect(self._endpoint, self._count_request) as transport:
            workers = ThreadPoolExecutor(self._endpoint.concurrency)
            try:
                # The first goes alone, so that a wrong key or a refused parameter costs one request.
                for batch in (questions[:1], questions[1:]):
                    started = {workers.submit(self._ask, transport, question): question for question in batch}
                    for future in as_completed(started):
                        reply = replies[started[future]] = future.result()
                        blanks_in_a_row = blanks_in_a_row + 1 if reply.is_blank and not transport.over.is_set() else 0
                        if blanks_in_a_row == _MOST_BLANKS_IN_A_ROW:
                            raise transport.error(f"{blanks_in_a_row} questions in a row got no reply. Try later.")
                        on_done()
            finally:
                transport.over.set()
                workers.shutdown(cancel_futures=True)
        return replies

    def _ask(self, transport: "Transport", question: Question) -> Reply:
        """The reply is cached here, in the worker, so that a failure elsewhere loses none that was on its way."""
        try:
            reply = self._asker.ask(transport, question)
            if not reply.is_blank:
                self._cache.keep(question, reply)
        except Stopped:
            return BLANK
        except Exception:
            transport.over.set()
            raise
        return reply
