"""A share of counted things, and the two ways in which results spell one."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any


@dataclass
class Rate:
    count: int = 0
    total: int = 0

    @classmethod
    def of(cls, outcomes: Iterable[bool]) -> "Rate":
        listed = list(outcomes)
        return cls(sum(listed), len(listed))

    def as_share(self) -> dict[str, Any]:
        return {"value": self.count / self.total if self.total else None, "count": self.count, "total": self.total}

    def as_violations(self) -> dict[str, Any]:
        """What was counted are violations, and the value is the share that held."""
        value = 1 - self.count / self.total if self.total else None
        return {"value": value, "violated": self.count, "applicable": self.total}


def value_of(entry: Any) -> float | None:
    """The number of a metric, whether it is stored as a rate or alone."""
    return entry["value"] if isinstance(entry, dict) else entry
