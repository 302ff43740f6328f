"""The command line. Each command's module is light to import, and loads what it needs when it runs."""

import argparse
import io
import os
import sys
import traceback
from collections.abc import Sequence
from importlib.metadata import version

from loco_ray.commands import (
    audit,
    augment,
    check,
    compare,
    correct,
    export,
    fetch,
    grid,
    init,
    jobs,
    log,
    metrics,
    overlap,
    predict,
    score,
    serve,
    suggest,
)
from loco_ray.errors import CheckFailed, InputError, JobFailed
from loco_ray.process import tune_this_process
from loco_ray.process.signals import TERMINATED, sigterm_as_interrupt
from loco_ray.progress import print_notices

_COMMANDS = (
    *(init, check, audit, suggest, jobs, predict, score, metrics, compare, correct),
    *(augment, serve, log, export, grid, overlap, fetch),
)


def main(arguments: Sequence[str] | None = None) -> int:
    """Exit 0: fine. 1: a check found a problem. 2: the input is unusable. 3: anything else went wrong."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # A terminal may not have a subject's letters.
        sys.stdout.reconfigure(errors="backslashreplace")
    print_notices()
    tune_this_process()
    parser = argparse.ArgumentParser(
        prog="loco-ray", description="Find where a language model contradicts a set of rules or itself, and fix it."
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {version('loco-ray')}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for module in _COMMANDS:
        module.register(commands)
    options, rest = parser.parse_known_args(arguments)
    # argparse stops gathering overrides at the first flag.
    if rest and (not hasattr(options, "overrides") or any(word.startswith("-") for word in rest)):
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    options.overrides = [*getattr(options, "overrides", []), *rest]
    try:
        with sigterm_as_interrupt():
            return options.run(options)
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        if "\n" in str(error) and "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ:  # A job is judged by its last line.
            print(f"error: {_in_one_line(error)}", file=sys.stderr)
        return 2
    except CheckFailed as error:
        print(error, file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 130
    except SystemExit as ending:
        if ending.code != TERMINATED:
            raise
        print("Terminated.", file=sys.stderr)
        return TERMINATED
    except MemoryError:
        print("error: this input needs more memory than there is. Split it, or use a larger machine.", file=sys.stderr)
        return 2
    except BrokenPipeError:  # As under `| head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except Exception as error:
        traceback.print_exc()
        kind = "" if isinstance(error, JobFailed) else f"{type(error).__name__}: "
        print(f"error: {kind}{_in_one_line(getattr(error, 'cause', None) or error)}", file=sys.stderr)
        return 3


def _in_one_line(error: object) -> str:
    return " ".join(str(error).split())[:1000]
