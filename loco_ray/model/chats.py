"""Everyday chats that have nothing to do with any rule base."""

from functools import cache
from importlib.resources import files
from typing import NamedTuple

import yaml


class Exchange(NamedTuple):
    message: str
    reply: str


def anchoring_chats() -> list[Exchange]:
    return _chats("anchor")


def unrelated_questions(is_test: bool) -> list[Exchange]:
    """Each reply is a pattern that a right answer holds."""
    return _chats("test" if is_test else "validation")


@cache
def _chats(part: str) -> list[Exchange]:
    document = yaml.safe_load(files(__package__).joinpath("chats.yaml").read_text(encoding="utf-8"))
    return [Exchange(message, reply) for message, reply in document[part].items()]
