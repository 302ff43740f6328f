"""How near one set of statements lies to another, by the cosine of their embeddings (LoCo-LMs, Appendix E)."""

import io
from collections.abc import Sequence
from typing import Any

import numpy as np

from loco_ray.config.model import ModelConfig
from loco_ray.data.facts import read_facts
from loco_ray.errors import located
from loco_ray.io.files import atomic
from loco_ray.io.storage import Location
from loco_ray.io.tables import write_rows
from loco_ray.io.text import read_saved_text
from loco_ray.model.hub import resolve_model
from loco_ray.rules.formats.rules import read_rules

THRESHOLDS = (0.8, 0.85, 0.9, 0.95, 0.99)
_BLOCK = 1024
_SHOWN_ROWS, _SHOWN_COLUMNS, _LABEL = 60, 100, 48


def read_statements(path: Location, rules: Location | None, only_subjects: bool) -> list[str]:
    """The file's lines. With `rules` it holds facts, and these are their sentences, or only their subjects."""
    if rules:
        facts = read_facts(path, rule_base := read_rules(rules))
        if only_subjects:
            return list(dict.fromkeys(name for fact in facts for name in fact.row.arguments if name))
        return [rule_base.say(fact.row.arguments, fact.predicate) for fact in facts]
    if not (lines := [line.strip() for line in read_saved_text(path).splitlines() if line.strip()]):
        raise located(path, None, "holds no statements.")
    return lines


def write_overlap(
    model: str, first: list[str], second: list[str], table: Location, picture: Location
) -> list[dict[str, Any]]:
    """Writes each first statement's nearest, and a heat map. Returns the share of them above each threshold."""
    from loco_ray.model.classifier import embed  # torch is slow to import.

    vectors = embed(resolve_model(ModelConfig(name=model))[0], first + second).numpy()
    sides = vectors[: len(first)], vectors[len(first) :]
    best, cosines = nearest(*sides)
    columns = ["statement", "nearest", "cosine"]
    rows = zip(first, (second[index] for index in best), cosines.tolist(), strict=True)
    write_rows(table, columns, (dict(zip(columns, row, strict=True)) for row in rows))
    with atomic(picture) as draft:
        draft.write_bytes(heat_map(*sides, first, second))
    return [{"threshold": threshold, "share": float((cosines > threshold).mean())} for threshold in THRESHOLDS]


def nearest(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row of `first`, the row of `second` that is most like it, and their cosine."""
    first, second = _unit(first), _unit(second)
    best = np.concatenate([(first[i : i + _BLOCK] @ second.T).argmax(1) for i in range(0, len(first), _BLOCK)])
    return best, (first * second[best]).sum(1)


def heat_map(first: np.ndarray, second: np.ndarray, rows: Sequence[str], columns: Sequence[str]) -> bytes:
    """A PNG. Of a large set, evenly spaced statements are shown."""
    from matplotlib.figure import Figure

    down, across = _spaced(len(rows), _SHOWN_ROWS), _spaced(len(columns), _SHOWN_COLUMNS)
    figure = Figure((3 + 0.13 * len(across), 1.5 + 0.13 * len(down)))
    axes = figure.subplots()
    image = axes.imshow(_unit(first[down]) @ _unit(second[across]).T, aspect="auto")
    style: dict[str, Any] = {"fontsize": 7, "parse_math": False}
    axes.set_yticks(range(len(down)), [rows[index][:_LABEL] for index in down], **style)
    axes.set_xticks(range(len(across)), [columns[index][:_LABEL] for index in across], rotation=90, **style)
    axes.set_title(f"{len(down)} of {len(rows):,} statements against {len(across)} of {len(columns):,}")
    figure.colorbar(image, label="cosine")
    figure.savefig(png := io.BytesIO(), format="png", dpi=110, bbox_inches="tight")
    return png.getvalue()


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def _spaced(count: int, most: int) -> np.ndarray:
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)
