"""Rewrites a file of any size: gather its distinct sentences, rewrite each once, then read it again to pair them."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from string import ascii_uppercase

from loco_ray.english.sentences import split_sentences
from loco_ray.english.symmetry import Rewrite, SymmetryEngine
from loco_ray.io.streams import stream_lines
from loco_ray.problems.formats import is_problem_set, stream_problems
from loco_ray.problems.pairs import make_pairs, sentences_of
from loco_ray.problems.problem import Problem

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
        self._path, self._has_problems = path, is_problem_set(path)
        self.unit = "problems" if self._has_problems else "sentences"
        self._database = sqlite3.connect("")
        self._database.execute("CREATE TABLE sentences (text TEXT UNIQUE)")
        self._database.execute("CREATE TABLE rewrites (text TEXT PRIMARY KEY, found TEXT)")
        self.items = 0
        try:
            for item in self._read():
                self.items += 1
                texts = [item] if isinstance(item, str) else sentences_of(item)
                self._database.executemany("INSERT OR IGNORE INTO sentences VALUES (?)", zip(texts))
        except BaseException:
            self.close()
            raise
        self.distinct: int = self._database.execute("SELECT count(*) FROM sentences").fetchone()[0]

    def close(self) -> None:
        self._database.close()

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
            rewrites = {sentence: self._rewrites(sentence) for sentence in sentences_of(item)}
            original, about = _text(item), {"id": item.id, "label": item.label}
            pairs = make_pairs([item], rewrites, rules=rules, per_problem=None, seed=seed)
            yield [{"rule": p.rule, "original": original, "rewritten": _text(p.rewritten), **about} for p in pairs]

    def _read(self) -> Iterator[Problem | str]:
        if self._has_problems:
            return stream_problems(self._path)
        return (sentence for _, line in stream_lines(self._path) for sentence in split_sentences(line))

    def _rewrites(self, sentence: str) -> list[Rewrite]:
        row = self._database.execute("SELECT found FROM rewrites WHERE text = ?", (sentence,)).fetchone()
        return [Rewrite(*rewrite) for rewrite in json.loads(row[0])] if row else []


def _text(problem: Problem) -> str:
    """The premises on one line, then the question and each option on theirs."""
    options = (f"{letter}) {option}" for letter, option in zip(ascii_uppercase, problem.options, strict=False))
    return "\n".join([" ".join(problem.premises), problem.question, *options])
