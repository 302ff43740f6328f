"""How near one set of statements lies to another, by the cosine of their embeddings (LoCo-LMs, Appendix E)."""

import io
from collections.abc import Sequence
from typing import Any

import numpy as np

THRESHOLDS = (0.8, 0.85, 0.9, 0.95, 0.99)
_BLOCK = 1024
_SHOWN_ROWS, _SHOWN_COLUMNS, _LABEL = 60, 100, 48


def nearest(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row of `first`, the row of `second` that is most like it, and their cosine."""
    first, second = _unit(first), _unit(second)
    best = np.concatenate([(first[i : i + _BLOCK] @ second.T).argmax(1) for i in range(0, len(first), _BLOCK)])
    return best, (first * second[best]).sum(1)


def shares_above(cosines: np.ndarray, thresholds: Sequence[float]) -> list[dict[str, Any]]:
    return [{"threshold": threshold, "share": float((cosines > threshold).mean())} for threshold in thresholds]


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
