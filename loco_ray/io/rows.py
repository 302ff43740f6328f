"""A table's row with its line, and what stands in for one that cannot be read."""

from typing import Any

from loco_ray.errors import InputError

Row = tuple[int, dict[str, Any]]


class BadRow(dict[str, Any]):
    """It holds the cells that could be made out, which are often none."""

    def __init__(self, error: InputError, cells: dict[str, Any] | None = None) -> None:
        super().__init__(cells or {})
        self.error = error
