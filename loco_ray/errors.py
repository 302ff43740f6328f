"""The errors that users are meant to see, and help in wording them."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Input or config that cannot be used. The command line prints the message alone and exits 2."""


class ModelUnavailable(InputError):
    """A served model did not load, which is no fault of the request that finds it so."""


class CheckFailed(Exception):
    """The input is usable, and not good enough. The command line prints the message alone and exits 1."""


class JobFailed(RuntimeError):
    """The cluster let a job down. Submitted again, the job continues."""


def located(source: object, line: int | None, cause: str) -> InputError:
    return InputError(f"{source}:{line}: {cause}" if line else f"{source}: {cause}")


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence to append to a message, offering the nearest known name; empty if none is near."""
    nearest = get_close_matches(name, list(known), n=1)
    return f" Did you mean {nearest[0]!r}?" if nearest else ""


def busy(folder: object) -> InputError:
    return InputError(f"another job is writing to {folder}. Wait for it, or choose another output_dir.")
