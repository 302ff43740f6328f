"""The HTTP interface: routes, authentication and limits. It knows nothing of Ray."""

import re
import secrets
from collections.abc import Awaitable, Callable
from importlib.metadata import version
from math import isnan
from typing import Annotated, Any

from fastapi import Depends, FastAPI, HTTPException, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.security import HTTPBearer
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StringConstraints

from loco_ray.config.sections import ServeConfig
from loco_ray.errors import InputError, ModelUnavailable
from loco_ray.inference.decisions import Decided
from loco_ray.inference.predictions import PairPrediction, Prediction
from loco_ray.io.cells import text_cell
from loco_ray.rules.cases import Fact
from loco_ray.serving.answers import Answerer, Query

_OPEN_PATHS = ("/health", "/openapi.json")
_UNION_TAG = re.compile(r"Item|Wording|constrained-str|.*\[.*\]")
_REFUSALS = {
    401: "The bearer token is missing or wrong.",
    413: "The body is too large.",
    422: "The request is malformed, or passes a limit.",
    503: "The queue is full, or the model did not load.",
}


class Score(BaseModel):
    text: str
    p: float


class Scores(BaseModel):
    scores: list[Score]


class Answer(BaseModel):
    predicate: str
    text: str
    p: float | None = Field(description="Null where the service asks top down, and did not ask this.")
    p_negated: float | None
    answer: bool | None = Field(description="Null where the service abstains.")
    posterior: float | None
    reason: str = Field(description="Why the answer is not the model's own; empty where it is.")


class Answers(BaseModel):
    subject: str
    answers: list[Answer]


class Labelled(BaseModel):
    subject: str | None = Field(None, description="Given only with relations.")
    object: str | None = Field(None, description="Given only for a pair.")
    labels: list[str] | None = Field(description="Every true predicate. Null where the service abstains.")
    confidence: float
    cut: bool = Field(False, description="Given only where the text was too long, and only its start was read.")


class Predictions(BaseModel):
    predictions: list[Labelled]
    ranking: list[dict[str, Any]] | None = Field(None, description="Given only where a relation is an order.")
    clusters: list[dict[str, Any]] | None = Field(None, description="Given only where one is an equivalence.")
    leaderboard: list[dict[str, Any]] | None = Field(None, description="Given only where it is asked for.")


class Refusal(BaseModel):
    detail: str


def build_api(service: Answerer, config: ServeConfig, token: str | None) -> FastAPI:
    api = FastAPI(title="loco-ray", version=version("loco-ray"), docs_url=None, redoc_url=None)
    api.add_middleware(_Gate, config=config, token=token)
    api.add_exception_handler(ModelUnavailable, lambda _, error: _refusal(503, str(error)))
    api.add_exception_handler(InputError, lambda _, error: _refusal(422, str(error)))
    api.add_exception_handler(RequestValidationError, _malformed)
    limits = StringConstraints(strip_whitespace=True, min_length=1, max_length=config.max_characters)
    phrase = Annotated[str, limits, AfterValidator(text_cell)]
    guarded: dict[str, Any] = {
        "responses": {status: {"model": Refusal, "description": cause} for status, cause in _REFUSALS.items()},
        "dependencies": [Depends(HTTPBearer(auto_error=False))] if token else [],  # For OpenAPI; the gate checks.
    }

    class ScoreRequest(BaseModel):
        model_config = ConfigDict(extra="forbid")
        statements: list[phrase] = Field(min_length=1, max_length=config.max_statements)

    class AnswerRequest(BaseModel):
        model_config = ConfigDict(extra="forbid")
        subject: phrase
        predicates: list[phrase] | None = Field(None, min_length=1, max_length=config.max_statements)

    document = Annotated[str, StringConstraints(pattern=r"\S")]

    name = Annotated[str, Field(coerce_numbers_to_str=True), limits, AfterValidator(text_cell)]

    class Item(BaseModel):
        model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True)  # Any other key must be a field.
        subject: phrase | None = None
        text: document | None = None

    class KnownFact(BaseModel):
        model_config = ConfigDict(extra="forbid")
        subject: name | None = Field(None, description="Unset for a plain proposition.")
        predicate: phrase
        object: name | None = None
        value: bool

    class Wording(BaseModel):
        model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)
        id: name | None = Field(None, description="The same for the wordings of one question. Unset: its number.")
        question: document
        options: list[name] | document | None = Field(None, description="With none, the answer is free text.")
        context: str | None = None
        premises: document | list[document] | None = Field(None, description="With no options, it is then a problem.")

    class PredictRequest(BaseModel):
        model_config = ConfigDict(extra="forbid")
        items: list[document | Item] = Field([], min_length=1, max_length=config.max_items)
        questions: list[document | Wording] = Field([], min_length=1, max_length=config.max_items)
        abstain_below: float = Field(0.0, ge=0, le=1)
        pairs: list[tuple[name, name]] = Field([], max_length=config.max_items, description="Unset: all pairs.")
        context: str = Field("", description="With relations: a text that the items share.")
        facts: list[KnownFact] = Field([], description="Known answers, which are kept.")
        leaderboard: bool = False
        against: list[document | Item] = Field([], max_length=config.max_items, description="Records to match with.")

    @api.get("/health", responses={503: {"model": Refusal, "description": "No replica of the model can answer."}})
    async def health() -> dict[str, str]:
        if cause := await service.fault():
            raise ModelUnavailable(cause)
        return {"status": "ok"}

    @api.post("/predict", response_model=Predictions, response_model_exclude_defaults=True, **guarded)
    async def predict(request: PredictRequest) -> Any:
        """Labels that obey the hard rules, for each item in order. A plain string is a text, or else a name.

        Under decisions, each decision with its `_because` and its `_needs` takes the place of the labels.
        With `against`, each item has its `subject`, the `object` that it matches or null, and a `confidence`.
        With `questions` in place of items, each has its `id`, the pooled answer as `predicted`, and a `confidence`.
        """
        if request.questions:
            if others := sorted(request.model_fields_set - {"questions"}):
                raise InputError(f"body: {others[0]} does not go with questions.")
            rows = [
                {"question": row} if isinstance(row, str) else row.model_dump(exclude_defaults=True)
                for row in request.questions
            ]
            pooled = [
                {"id": poll.question.id, "predicted": poll.predicted, "confidence": poll.confidence}
                for poll in await service.answer_questions(rows)
            ]
            return JSONResponse({"predictions": pooled})
        if not request.items:
            raise InputError("body: give items or questions.")
        if request.against:
            if request.pairs:
                raise InputError("body: give pairs or against, which finds its own pairs.")
            records, against, known = (
                [{"text": row} if isinstance(row, str) else row.model_dump() for row in rows]
                for rows in (request.items, request.against, request.facts)
            )
            matches = await service.match(records, against, known, request.abstain_below)
            return JSONResponse({"predictions": [each._asdict() for each in matches]})
        items = [
            ("", item) if isinstance(item, str) else (item.subject or "", item.text or "") for item in request.items
        ]
        facts = [Fact(f.subject or "", f.predicate, f.value, object=f.object or "") for f in request.facts]
        fields = [getattr(item, "model_extra", None) or {} for item in request.items]
        query = Query(items, request.abstain_below, request.pairs, request.context, facts, fields, request.leaderboard)
        has_texts = any("text" in getattr(item, "model_fields_set", ()) for item in request.items)
        labels = await service.predict(query._replace(has_texts=has_texts))
        if columns := service.policy.columns:
            return JSONResponse({"predictions": [_as_decisions(columns, each) for each in labels.predictions]})
        return Predictions(predictions=list(map(_as_reply, labels.predictions)), **labels.arrangements)

    @api.post("/score", **guarded)
    async def score(request: ScoreRequest) -> Scores:
        """The probability that the model calls each statement true."""
        pairs = zip(request.statements, await service.score(request.statements), strict=True)
        return Scores(scores=[Score(text=statement, p=p) for statement, p in pairs])

    @api.post("/answer", **guarded)
    async def answer(request: AnswerRequest) -> Answers:
        """Answers about one subject that obey the hard rules, whichever of its predicates are asked for."""
        beliefs = await service.answer(request.subject, request.predicates)
        answers = [Answer.model_validate(vars(b) | {"p": None if isnan(b.p) else b.p}) for b in beliefs]
        return Answers(subject=request.subject, answers=answers)

    return api


def _as_decisions(columns: list[str], own: Decided) -> dict[str, str | bool]:
    return {**dict(zip(columns, own.cells, strict=True)), **({"cut": True} if own.was_cut else {})}


def _as_reply(own: Prediction | PairPrediction) -> Labelled:
    if isinstance(own, PairPrediction):
        return Labelled(subject=own.subject, object=own.object or None, labels=own.labels, confidence=own.confidence)
    return Labelled(labels=None if own.abstained else own.labels, confidence=own.confidence, cut=own.was_cut)


def _refusal(status: int, cause: str, **headers: str) -> JSONResponse:
    readable = cause.encode(errors="replace").decode()  # It may quote text that is not valid Unicode.
    return JSONResponse(
        {"detail": readable}, status, {name.replace("_", "-"): value for name, value in headers.items()}
    )


def _malformed(_: Request, error: Any) -> JSONResponse:
    # A row is a text or an object. That a faulty object is no text says nothing, and neither do pydantic's type names.
    problem = next(
        (each for each in error.errors() if not isinstance(each["input"], dict) or each["type"] != "string_type"),
        error.errors()[0],
    )
    place = [str(part) for part in problem["loc"] if not _UNION_TAG.fullmatch(str(part))]
    return _refusal(422, f"{'.'.join(place)}: {problem['msg']}.")


class _Gate:
    """Turns a request away before its body is parsed: no token, no room in the queue, or too many bytes."""

    def __init__(self, app: Callable[..., Awaitable[None]], config: ServeConfig, token: str | None) -> None:
        self._app, self._config, self._token, self._waiting = app, config, token, 0

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        if scope["type"] != "http" or scope["path"] in _OPEN_PATHS:
            return await self._app(scope, receive, send)
        if refusal := self._refuse(dict(scope["headers"])):
            return await refusal(scope, receive, send)
        self._waiting += 1
        try:
            await self._app(scope, self._limited(receive), send)
        finally:
            self._waiting -= 1

    def _refuse(self, headers: dict[bytes, bytes]) -> JSONResponse | None:
        scheme, _, offered = headers.get(b"authorization", b"").partition(b" ")
        if self._token and not (scheme.lower() == b"bearer" and secrets.compare_digest(offered, self._token.encode())):
            return _refusal(401, _REFUSALS[401], WWW_Authenticate="Bearer")
        if self._waiting >= self._config.max_queue:
            return _refusal(503, f"The queue is full: {self._waiting} requests are waiting.", Retry_After="1")
        return None

    def _limited(self, receive: Any) -> Any:
        """`receive`, ending in a refusal past the limit. Starlette's own limit answers in plain text, not JSON."""
        limit = self._config.max_body_bytes
        received = 0

        async def counted() -> Any:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > limit:
                raise HTTPException(413, f"The body is over the limit of {limit:,} bytes.")
            return message

        return counted
