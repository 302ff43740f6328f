"""Models behind one small interface, so that a server can batch requests to any of them."""

from collections.abc import Mapping, Sequence
from itertools import chain, groupby, islice
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from loco_ray.config.model import ModelConfig, PromptFormat
from loco_ray.config.sections import PerplexityConfig
from loco_ray.errors import InputError
from loco_ray.model.adapters import ScorerSpec
from loco_ray.model.askings import Asking
from loco_ray.model.prompts import after_context
from loco_ray.model.replies import without_thinking
from loco_ray.progress import warn

if TYPE_CHECKING:
    from loco_ray.model.encoding import Question

_LOW_LABEL_MASS = 0.1
_FREE_ANSWER_TOKENS = 32


def warn_of_low_label_mass(who: str, mass: float) -> None:
    if mass < _LOW_LABEL_MASS:
        warn(
            f"{who} puts only {mass:.2%} of its probability on the two labels. Its answers here are its preference "
            "between them; left to itself, it would write something else."
        )


class Engine(Protocol):
    def encode(self, items: Sequence[Any]) -> list[Any]:
        """Cheap, and raises InputError for a bad item, so that a bad request never joins a batch."""

    def compute(self, encoded: Sequence[Any]) -> list[Any]:
        """One result for each."""

    def answer(self, result: Any) -> Any:
        """What is left of a result once it is decided."""


class ModelPool(Protocol):
    """An engine, wherever it runs."""

    def map(self, items: Sequence[Any], title: str = "", unit: str = "statements", per_request: int = 0) -> list[Any]:
        """One result for each item, in order. With a title, progress is shown."""


class Ask(NamedTuple):
    """A statement put in another way than the engine's own. With `new_tokens`, the model writes its answer."""

    statement: str
    prompt: PromptFormat
    context: str = ""
    new_tokens: int = 0
    temperature: float | None = None
    seed: int = 0


class Passage(NamedTuple):
    """Some of the windows over a text, for its perplexity."""

    text: str
    config: PerplexityConfig
    part: slice


class Chat(NamedTuple):
    """A user's message, to which the model writes a reply of its own."""

    message: str
    new_tokens: int


_Request = Ask | Passage | Chat | Asking


class StatementEngine:
    """A statement or an `Ask` in; its probability and the labels' mass out.

    A written answer has a probability of 1 or 0 and a mass of 1. An invalid one has 0.5 and 0.
    A `Passage` gives its summed negative log-likelihood and its number of tokens.
    A `Chat` gives the reply, or None from a model that has no chat template.
    An `Asking` gives the probability of each option, or with no options a short answer.
    """

    def __init__(self, spec: ScorerSpec) -> None:
        from loco_ray.model.loading import load_scorer

        if spec.model.readout != "ask":
            raise InputError(
                f"{spec.adapter or spec.model.name} has a head, which labels items and scores no sentence."
            )
        self._scorer, self._prompt = load_scorer(spec.model, spec.local_adapter), spec.prompt

    def encode(self, items: Sequence[str | _Request]) -> list[tuple[_Request, Any]]:
        requests = [Ask(item, self._prompt) if isinstance(item, str) else item for item in items]
        asks = [after_context(ask.context, ask.statement, ask.prompt) for ask in requests if isinstance(ask, Ask)]
        questions = iter(self._scorer.encoder.encode([text for text, _ in asks], [prompt for _, prompt in asks]))
        askings = [request for request in requests if isinstance(request, Asking)]
        encoded = {Ask: questions, Asking: iter(self._scorer.encoder.encode_askings(askings, self._prompt.system))}
        return [(request, next(encoded[type(request)]) if type(request) in encoded else None) for request in requests]

    def compute(self, encoded: Sequence[tuple[_Request, Any]]) -> list[Any]:
        results: list[Any] = []
        for _, run in groupby(encoded, _manner):
            requests, questions = zip(*run, strict=True)
            if isinstance(requests[0], Passage):
                results += self._read(requests)
            elif isinstance(requests[0], Chat):
                results += self._reply(requests)
            elif isinstance(requests[0], Asking):
                results += self._scorer.choose(questions) if requests[0].options else self._answer_freely(questions)
            elif requests[0].new_tokens:
                results += self._write(requests, questions)
            else:
                results += zip(*self._scorer.score_questions(questions), strict=True)
        return results

    def answer(self, result: tuple[float, float] | list[float] | str) -> bool | int | str:
        if isinstance(result, tuple):
            return result[0] > 0.5
        return result if isinstance(result, str) else result.index(max(result))

    def _answer_freely(self, questions: Sequence["Question"]) -> list[str]:
        """A model that is not made for chat goes on to invent the next question, so only its first line counts."""
        from loco_ray.model.generation import Decoding, generate

        scorer = self._scorer
        written = generate(scorer.model, scorer.tokenizer, [q.prompt for q in questions], Decoding(_FREE_ANSWER_TOKENS))
        replies = [without_thinking(reply).strip() for reply in written]
        return replies if scorer.can_chat else [reply.partition("\n")[0] for reply in replies]

    def _read(self, passages: Sequence[Passage]) -> list[tuple[float, int]]:
        from loco_ray.model.perplexity import nll

        return [nll(self._scorer.model, self._scorer.tokenizer, *passage) for passage in passages]

    def _reply(self, chats: Sequence[Chat]) -> Sequence[str | None]:
        from loco_ray.model.generation import replies_to

        if not self._scorer.can_chat:
            return [None] * len(chats)
        messages = [chat.message for chat in chats]
        return replies_to(self._scorer.model, self._scorer.tokenizer, messages, chats[0].new_tokens)

    def _write(self, asks: Sequence[Ask], questions: Sequence["Question"]) -> list[tuple[float, float]]:
        from loco_ray.model.generation import Decoding, generate, read_answer

        decoding = Decoding(asks[0].new_tokens, asks[0].temperature, asks[0].seed)
        replies = generate(self._scorer.model, self._scorer.tokenizer, [q.prompt for q in questions], decoding)
        answers = (read_answer(reply, ask.prompt) for reply, ask in zip(replies, asks, strict=True))
        return [(0.5, 0.0) if answer is None else (float(answer), 1.0) for answer in answers]


def _manner(item: tuple[_Request, Any]) -> tuple | None:
    """The same for items that can be computed together."""
    request = item[0]
    if isinstance(request, Chat):
        return (request.new_tokens,)
    if isinstance(request, Asking):
        return (Asking, len(request.options))
    return (request.new_tokens, request.temperature, request.seed) if isinstance(request, Ask) else None


class ClassifierEngine:
    """A problem's text in; the probability of each label out."""

    def __init__(self, spec: ScorerSpec) -> None:
        from loco_ray.model.classifier import load_classifier

        self._classifier = load_classifier(spec.model, spec.local_adapter)

    def encode(self, items: Sequence[str]) -> list[Any]:
        return self._classifier.encode(items)

    def compute(self, encoded: Sequence[Any]) -> list[list[float]]:
        return self._classifier.probabilities(encoded)

    def answer(self, result: list[float]) -> int:
        return result.index(max(result))


class NliEngine:
    """A premise and a hypothesis in; the probabilities of entailment and contradiction out."""

    def __init__(self, model: ModelConfig) -> None:
        from loco_ray.model.nli import NliModel

        self._model = NliModel(model)

    def encode(self, items: Sequence[tuple[str, str]]) -> list[Any]:
        return self._model.encode(items)

    def compute(self, encoded: Sequence[Any]) -> list[list[float]]:
        return self._model.judge(encoded).tolist()

    def answer(self, result: list[float]) -> list[bool]:
        return [p > 0.5 for p in result]


def answer_together(engine: Engine, requests: list[Sequence[Any]]) -> list[list[Any] | InputError]:
    """The results of each request, computed as one batch, or the error that keeps it out of the batch."""
    encoded: list[list[Any] | InputError] = []
    for items in requests:
        try:
            encoded.append(engine.encode(items))
        except InputError as error:
            encoded.append(error)
    results = iter(engine.compute(list(chain.from_iterable(each for each in encoded if isinstance(each, list)))))
    return [each if isinstance(each, InputError) else list(islice(results, len(each))) for each in encoded]


class HeadEngine:
    """A text in; the log-odds of each predicate out, as an array."""

    def __init__(self, spec: ScorerSpec, wordings: Mapping[str, str], on_onnx: bool = False) -> None:
        from loco_ray.model.head_loading import open_head

        self._head = open_head(spec, wordings, on_onnx)

    def encode(self, items: Sequence[str]) -> list[Any]:
        return self._head.encode(items)

    def compute(self, encoded: Sequence[Any]) -> list[Any]:
        return list(self._head.log_odds(encoded))

    def answer(self, result: Any) -> Any:
        return result > 0
