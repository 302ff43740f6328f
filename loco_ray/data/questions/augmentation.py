"""Rewrites a file of any size: gather its distinct sentences, rewrite each once, then read it again to pair them."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from string import ascii_uppercase

from loco_ray.data.questions.question import Question, Wording
from loco_ray.data.questions.reading import QuestionFile
from loco_ray.data.questions.rewording import Rewording
from loco_ray.data.questions.rows import holds_rows
from loco_ray.english.sentences import split_sentences
from loco_ray.english.symmetry import Rewrite, SymmetryEngine
from loco_ray.errors import located
from loco_ray.io.storage import Location
from loco_ray.io.text import stream_lines
from loco_ray.io.yamlfile import read_yaml

SHARD = 256
"""Sentences that are parsed together, with Ray or without."""

Rewritten = list[tuple[str, list[Rewrite]]]
"""A shard's sentences, each with its rewrites."""


def in_batches(sentences: Iterable[str], size: int) -> Iterator[list[str]]:
    rest = iter(sentences)
    while batch := list(islice(rest, size)):
        yield batch


@dataclass
class Rewriter:
    """Loads the parser in the process that uses it, and fetches it if that node lacks it."""

    rules: Sequence[str]
    converses: Mapping[str, str] | None

    def __call__(self, sentences: list[str]) -> Rewritten:
        return list(zip(sentences, self._engine.rewrite(sentences), strict=True))

    @cached_property
    def _engine(self) -> SymmetryEngine:
        return SymmetryEngine(self.rules, self.converses)


class Augmentation:
    """Sentences and rewrites wait in a temporary database on disk, so memory does not grow with the file."""

    def __init__(self, path: Path) -> None:
        """Reads the whole file, so that a fault in it is found before anything is parsed or written."""
        self._path, self._problems = path, QuestionFile(path, of_problems=True) if holds_rows(path) else None
        self.unit = "problems" if self._problems else "sentences"
        self._database = sqlite3.connect("")
        self._database.execute("CREATE TABLE sentences (text TEXT UNIQUE)")
        self._database.execute("CREATE TABLE rewrites (text TEXT PRIMARY KEY, found TEXT)")
        self.items = 0
        try:
            for item in self._read():
                self.items += 1
                texts = [item] if isinstance(item, str) else item.original.sentences
                self._database.executemany("INSERT OR IGNORE INTO sentences VALUES (?)", zip(texts))
        except BaseException:
            self.close()
            raise
        self.distinct: int = self._database.execute("SELECT count(*) FROM sentences").fetchone()[0]

    def close(self) -> None:
        self._database.close()
        if self._problems:
            self._problems.close()

    def sentences(self) -> Iterator[str]:
        return (text for (text,) in self._database.execute("SELECT text FROM sentences ORDER BY rowid"))

    def keep(self, shard: Rewritten) -> None:
        rows = ((sentence, json.dumps(rewrites)) for sentence, rewrites in shard)
        self._database.executemany("INSERT INTO rewrites VALUES (?, ?)", rows)

    def records(self, rules: Sequence[str], seed: int) -> Iterator[list[dict[str, str | None]]]:
        """For a sentence, all its rewrites. For a problem, one pair for each rule that applies."""
        for item in self._read():
            if isinstance(item, str):
                yield [{"rule": rule, "original": item, "rewritten": text} for rule, text in self._rewrites(item)]
                continue
            rewrites = {sentence: self._rewrites(sentence) for sentence in item.original.sentences}
            (problem,) = Rewording(rewrites, rules, seed=seed).in_turn(item)
            original, about = _text(item.original), {"id": item.id, "label": item.label(item.answer)}
            yield [
                {"rule": each.rule, "original": original, "rewritten": _text(each), **about}
                for each in problem.wordings[1:]
            ]

    def _read(self) -> Iterator[Question | str]:
        if self._problems:
            return iter(self._problems)
        return (sentence for _, line in stream_lines(self._path) for sentence in split_sentences(line))

    def _rewrites(self, sentence: str) -> list[Rewrite]:
        row = self._database.execute("SELECT found FROM rewrites WHERE text = ?", (sentence,)).fetchone()
        return [Rewrite(*rewrite) for rewrite in json.loads(row[0])] if row else []


def _text(wording: Wording) -> str:
    """The premises on one line, then the question and each option on theirs."""
    options = () if wording.asking.is_claim else wording.options
    lettered = (f"{letter}) {option}" for letter, option in zip(ascii_uppercase, options, strict=False))
    return "\n".join([" ".join(wording.sentences[:-1]), wording.text, *lettered])


def read_converses(path: Location) -> dict[str, str]:
    """A user's own converse relations: a YAML or JSON mapping from a phrase to its converse."""
    document = read_yaml(path)
    if not isinstance(document.content, dict):
        raise located(path, None, "expected a phrase and its converse on each line, such as `owns: belongs to`.")
    for phrase, converse in document.content.items():
        if not (phrase.strip() and isinstance(converse, str) and converse.strip()):
            raise located(path, document.line(phrase), f"{phrase!r} needs one phrase as its converse.")
    return document.content
