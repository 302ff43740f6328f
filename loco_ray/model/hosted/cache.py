"""A hosted model's replies. Each is a file, so an interrupt loses none, and an object store can hold them."""

from loco_ray.io.files import hash_json, require_place, write_text
from loco_ray.io.storage import Location
from loco_ray.model.hosted.completions import Reply
from loco_ray.model.hosted.endpoint import Endpoint

FORMAT_VERSION = 1


class ReplyCache:
    """A reply is filed under a hash of its question, which is itself not stored."""

    def __init__(self, folder: Location, endpoint: Endpoint) -> None:
        asked = [endpoint.url, endpoint.name, *filter(None, [endpoint.system])]
        self._folder = folder / "replies" / f"v{FORMAT_VERSION}" / hash_json(asked)[:16]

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
