"""What an endpoint's error means. Providers agree on little but the status, so its words count too."""

import json
import re

from loco_ray.errors import InputError

_FILTER = re.compile(
    r"content[ _-]?(filter|policy|management|exists risk)|moderation|data_?inspection|prohibited_content"
    r"|(prompt|input|content) was flagged|safety (system|filter|setting|reason)",
    re.IGNORECASE,
)
_NO_CREDIT = re.compile(
    r"insufficient[ _](quota|balance|credits)|billing_hard_limit|credit balance|exceeded_current_quota"
    r"|spend(ing)? (limit|cap)|\blimit:? 0(?![\w.]\w)",
    re.IGNORECASE,
)
_TOO_LARGE = re.compile(r"(request|prompt|message) (is )?too (large|long)|tokens must be reduced", re.IGNORECASE)
_OUT_OF_ROOM = re.compile(r"output limit was reached|with higher max_tokens", re.IGNORECASE)


class Refusal(InputError):
    """The endpoint will not take the request as it stands. One with other parameters may pass."""

    complaint = ""
    """In the endpoint's own words."""


class Stopped(Exception):
    """The call is over, through another request's failure or an interrupt."""


def is_filter(complaint: str) -> bool:
    return bool(_FILTER.search(_without_echo(complaint)))


def is_out_of_credit(complaint: str) -> bool:
    return bool(_NO_CREDIT.search(_without_echo(complaint)))


def is_too_large(complaint: str) -> bool:
    """Whether the request alone is past a limit, which no wait changes."""
    return bool(_TOO_LARGE.search(complaint))


def is_out_of_room(complaint: str) -> bool:
    """Whether the model spent all the tokens that it was allowed on thinking."""
    return bool(_OUT_OF_ROOM.search(complaint))


def status_of(error: object) -> int:
    """The status that an error inside a successful response stands for."""
    code = str(error.get("code")) if isinstance(error, dict) else ""
    if re.fullmatch(r"[45][0-9][0-9]", code):
        return int(code)
    return 400 if is_filter(json.dumps(error)) else 429 if "rate_limit" in code else 500


def _without_echo(body: str) -> str:
    """A server may quote the request back, and the user's sentences can hold any word."""
    return re.sub(r"""\\?["']content\\?["']: ?(\\?["']).*?\1(?=\s*[,}])""", "", body)
