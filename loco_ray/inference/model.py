"""`Model`: a scorer with its rules and its calibration. Jobs, commands, HTTP and Python all go through it."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import inf
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from loco_ray.config.data import TextsConfig
from loco_ray.config.sections import EvaluationConfig
from loco_ray.data.tables import ABSTAINED, Beliefs, probability_of
from loco_ray.errors import InputError
from loco_ray.inference.confidence import ONLY_RANKS, Calibration
from loco_ray.inference.decisions import Decided, Deliberation
from loco_ray.inference.exact import with_answers
from loco_ray.inference.fitting import fitted_cases
from loco_ray.inference.negation_weight import weight_for
from loco_ray.inference.predictions import Labelled, Prediction, labels_of
from loco_ray.inference.select import select, unless_known
from loco_ray.inference.solver import Solver
from loco_ray.inference.top_down import UNASKED_LOG_ODDS, Hierarchy, TopDownScorer
from loco_ray.io.files import default_cache_dir
from loco_ray.logic.cache import CircuitCache
from loco_ray.model.adapters import ScorerSpec
from loco_ray.model.agreement import FEWER_BITS, SamplingPool, in_words
from loco_ray.model.engines import ModelPool
from loco_ray.model.local_pool import LocalPool
from loco_ray.model.onnx.files import is_onnx_export
from loco_ray.model.vectors import read_vectors
from loco_ray.progress import warn_of_idle
from loco_ray.records import EVERY_SUBJECT, Case, Facts, GroupCase, RowId, Unwritten, by_row
from loco_ray.rules.cases import speaking_of_texts
from loco_ray.rules.deciding import Decider
from loco_ray.rules.groups import require_groundable_groups
from loco_ray.rules.keys import Keys
from loco_ray.rules.rulebase import RuleBase
from loco_ray.rules.verbalise import longest_sentence
from loco_ray.scorers.readouts import engine_for, scorer_for
from loco_ray.scorers.scored import Scored, Scorer, as_one_table

if TYPE_CHECKING:
    from loco_ray.model.documents import TextFitter

_ANSWERS_AT_ONCE = {"head": 2**18, "ask": 2**10, "nli": 2**10}
_MOST_AT_ONCE = 2048
_USUALLY_ASKED_TOP_DOWN = 100


class Answered(NamedTuple):
    beliefs: Beliefs
    """`p` is NaN for a class that was not asked."""
    labelled: dict[RowId, Labelled]
    cut: list[int]
    """For each case, how many of its texts were too long."""


@dataclass
class Model:
    """A scorer with its rules. It loads nothing until it is used, so it can be sent to a worker first."""

    spec: ScorerSpec
    rule_base: RuleBase
    calibration: Calibration | None = None
    abstain_below: float = 0.0
    pool: ModelPool | None = None
    """Where the model runs, if not in this process."""
    fits_texts: bool = True
    """False where the texts fit already, and for a hosted model, whose tokenizer and length are unknown."""
    negation_weight: float | None = None
    """None: chosen from the answers that are solved together."""
    top_down: bool = False
    """Whether a class is asked only where those above it may be true."""
    asking: EvaluationConfig = field(default_factory=EvaluationConfig)
    seed: int = 0
    circuits: CircuitCache | None = None

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "decider"}  # It holds SAT solvers.

    def abstaining_below(self, confidence: float) -> "Model":
        if not 0 <= confidence <= 1:
            raise InputError(f"the confidence to abstain below is {confidence}; expected a number from 0 to 1.")
        if confidence and not (self.calibration or self.rule_base.policy.decisions):
            raise InputError(
                "abstaining needs a confidence that was calibrated, and this model's is not. Tune it under these "
                "rules on more labelled items, or with 20 in a validation split."
            )
        abstaining = copy(self)
        vars(abstaining).update(vars(self))  # With all that is loaded already.
        abstaining.abstain_below = confidence
        return abstaining

    def with_system(self, system: str | None) -> "Model":
        """The model under this system prompt, and without a calibration that was made under another."""
        if system and self.spec.model.readout != "ask":
            warn_of_idle(["a system prompt"], "a model that is not asked")
            return self
        spec = self.spec.with_system(system)
        return self if spec == self.spec else replace(self, spec=spec, calibration=None)

    def sped_up(self, dtype: str | None = None, top_down: bool = False) -> "Model":
        """The model in another `model.dtype`, or asking top down. A head answers all in one pass as it is."""
        if dtype == "bfloat16" and is_onnx_export(self.spec.model):
            warn_of_idle([dtype], "an ONNX export")
            dtype = None
        spec = self.spec.in_dtype(dtype)
        asks_all = spec.model.readout == "ask" and not self.rule_base.policy.is_used
        return replace(self, spec=spec, top_down=top_down and asks_all)

    def weighing_negations(self, weight: float | None) -> "Model":
        """The model with this weight for negated sentences, if one is given."""
        if weight is not None and not 0 <= weight <= 1:
            raise InputError(f"negation_weight is {weight}; expected a number from 0 to 1.")
        return self if weight is None else replace(self, negation_weight=weight)

    def under(self, rule_base: RuleBase) -> "Model":
        """The model under its own rules, or under those that are left without the relations that nothing uses."""
        return self if rule_base is self.rule_base else self._without_relations

    def prepare(self) -> None:
        """Does now what the first prediction would have to do, short of loading the model."""
        if self.rule_base.predicates:
            self.solver.prepare()
        if self.rule_base.policy:
            self.decider.clash({})
        if self.spec.texts:
            self.fitter.starts([])

    @property
    def asks(self) -> bool:
        """Whether there is a model, and a predicate to ask it about."""
        return bool(self.spec.model.name and self.rule_base.predicates)

    @property
    def batch_size(self) -> int:
        """Enough cases to keep a model busy, and few enough to show progress."""
        asked = min(len(self.rule_base.predicates), _USUALLY_ASKED_TOP_DOWN if self.top_down else inf)
        fitting = int(_ANSWERS_AT_ONCE[self.spec.model.readout] // max(1, asked))
        return min(_MOST_AT_ONCE, max(1, fitting))

    def ties(self, case: Case) -> bool:
        """Whether cases like this one share a proposition that a rule mentions, and so must be solved together."""
        is_ruled = not self.rule_base.propositions.isdisjoint(self.rule_base.component_of)
        return is_ruled and self.spec.model.readout == "ask" and not (case.text or self.rule_base.policy.decisions)

    def batches(self, cases: Sequence[Case]) -> Iterator[Sequence[Case]]:
        size = len(cases) if cases and self.ties(cases[0]) else self.batch_size
        return (cases[start : start + size] for start in range(0, len(cases), size))

    def vectors(self, texts: Sequence[str], keeps: bool = True) -> np.ndarray:
        """A row for each text's start, from an encoder whose rules have relations alone. It `keeps` them on disk."""
        starts = self.fitter.starts(texts)
        fitted = [starts.get(place, text) for place, text in enumerate(texts)]
        return read_vectors(self.spec, self._loaded(), fitted, title="", keeps=keeps).texts

    def solve(self, table: Beliefs, doubt_below: float = 0, explains: bool = True) -> Beliefs:
        """The table with the most probable answers that keep the rules. It abstains under `doubt_below`."""
        solution = self.solver.solve(table, weight_for(table, self.negation_weight), explains)
        return with_answers(table, solution, doubt_below)

    def scorer(self, cases: Sequence[Case], title: str = "") -> Scorer:
        scorer = scorer_for(self.spec, self._loaded(), self.worded(cases), self.asking, self.seed, title)
        return TopDownScorer(scorer, self._hierarchy, self.negation_weight) if self.top_down else scorer

    def fitted(self, cases: Sequence[Case]) -> tuple[Sequence[Case], list[int]]:
        """The cases with texts that the model can read, and how many of each one's were cut."""
        return fitted_cases(cases, lambda: self.fitter, self._texts) if self.fits_texts else (cases, [0] * len(cases))

    def score(
        self,
        cases: Sequence[Case],
        title: str = "",
        around: Collection[str] | None = None,
        known: Collection[RowId] = (),
    ) -> tuple[list[Scored], list[int]]:
        """The scores, whose cases hold the texts as the model read them, and how many of each case's were cut."""
        if groups := [case for case in cases if isinstance(case, GroupCase)]:
            self._require_askable(groups)
        cases, cut = self.fitted(cases)
        requests = select(self.rule_base, cases, around=around, unlabelled=0 if groups else None)
        if known and not self.top_down:
            requests = unless_known(requests, known)
        return self.scorer(cases, title).score(requests) if requests else [], cut

    def answer(
        self,
        cases: Sequence[Case],
        facts: Facts | None = None,
        title: str = "",
        around: Collection[str] | None = None,
        explains: bool = False,
        doubt_below: float = 0,
        with_sentences: bool = False,
    ) -> Answered:
        """The most probable answers that keep the rules and the `facts`. No two cases have the same id.

        If it `explains`, each belief has its sentence, posterior and reason, and abstains under `doubt_below`.
        """
        known = self._bearing_on(cases, facts or {})
        if (policy := self.rule_base.policy).fields:
            known |= by_row({case.id: policy.known_in(case.facts) for case in cases})
        scores, cut = self.score(cases, title, around, known)
        asked = as_one_table(self.worded(cases), scores, with_sentences or explains)
        asked = asked.knowing(Keys.of(known), np.array(list(known.values()), float))
        table = replace(asked, p=np.nan_to_num(asked.p, nan=probability_of(np.array(UNASKED_LOG_ODDS)).item()))
        solution = self.solver.solve(table, weight_for(asked, self.negation_weight), explains)
        beliefs = replace(with_answers(table, solution, doubt_below), p=asked.p)
        return Answered(beliefs, labels_of(self.rule_base, beliefs, solution.log_shares, self.calibration), cut)

    def labelled(self, beliefs: Beliefs, counted: np.ndarray | None = None) -> dict[RowId, Labelled]:
        """The labels that `answer` gives these beliefs, with the uncalibrated probability of its `counted` rows."""
        solution = self.solver.solve(beliefs, weight_for(beliefs, self.negation_weight), explains=False)
        log_shares = solution.log_shares if counted is None else np.where(counted, solution.log_shares, 0)
        return labels_of(self.rule_base, with_answers(beliefs, solution, 0), log_shares)

    def known_of(self, case: Case, facts: Facts) -> Mapping[str, bool]:
        """What is known of a case under a policy: what its fields settle, and the facts about it."""
        return {**facts.get(EVERY_SUBJECT, {}), **facts.get(case.name, {}), **case.facts} if facts else case.facts

    def fault_of(self, case: Case, facts: Facts) -> str:
        """Why a policy cannot be put to the case, as when its fields break a hard rule. Empty if it can."""
        if not self.rule_base.policy:
            return ""
        for name, value in facts.get(case.name, {}).items() if facts else ():
            if case.facts.get(name, value) != value:
                return f"the facts and this row's fields differ on {name!r}."
        return self.decider.clash(self.known_of(case, facts))

    def decide(self, cases: Sequence[Case], facts: Facts | None = None) -> list[Decided]:
        """The decisions of each case, in order. No case may have a `fault_of`."""
        return Deliberation(self, cases, facts or {}).decided()

    def predict(self, cases: Sequence[Case], facts: Facts | None = None) -> list[Prediction]:
        """The labels of each case of one subject, in order. Ids may repeat."""
        return self.predict_with_beliefs(cases, facts)[0]

    def predict_with_beliefs(
        self, cases: Sequence[Case], facts: Facts | None = None, with_sentences: bool = False
    ) -> tuple[list[Prediction], Beliefs]:
        """As `predict`, with the table behind the labels. There, an id that repeats has a number after it."""
        apart = _told_apart(cases)
        by_id = {case.id: case for case in apart}
        beliefs, labelled, cuts = self.answer(list(by_id.values()), facts, with_sentences=with_sentences)
        only_shared = labelled.get(RowId(EVERY_SUBJECT, ""), Labelled([], 0.0))
        answers = [labelled.get(RowId(name, ""), only_shared) for name in by_id]
        confidences = np.exp([each.log_probability for each in answers]).tolist()
        found = {}
        for (name, case), own, confidence, cut in zip(by_id.items(), answers, confidences, cuts, strict=True):
            abstained = confidence < self.abstain_below
            found[name] = Prediction(case.name, [] if abstained else own.labels, confidence, abstained, bool(cut))
        if self.abstain_below:
            is_withheld = beliefs.keys.subject.apply(lambda name: name in found and found[name].abstained)
            beliefs = replace(beliefs, answer=np.where(is_withheld, ABSTAINED, beliefs.answer))
        return [found[case.id] for case in apart], beliefs

    def confidence_note(self) -> str:
        """What `confidence` is, where it was not measured on labels."""
        is_measured = self.calibration and self.calibration.is_measured
        return "" if is_measured or self.rule_base.policy.decisions else ONLY_RANKS

    def rounding_note(self) -> str:
        """A sentence on how far a sample is answered as in float32. Empty unless the model runs in fewer bits."""
        if self.spec.model.dtype not in FEWER_BITS or not isinstance(self.pool, SamplingPool):
            return ""
        return in_words(self.spec.model.dtype, self.pool.agreement())

    def worded(self, cases: Sequence[Case]) -> RuleBase:
        """The rule base as it speaks of these cases."""
        with_texts = [case.id for case in cases if case.text]
        return speaking_of_texts(self.rule_base, with_texts, self._texts.called) if with_texts else self.rule_base

    @cached_property
    def fitter(self) -> "TextFitter":
        from loco_ray.model.documents import TextFitter

        return TextFitter(self.spec, longest_sentence(self.rule_base, self._texts.called))

    @cached_property
    def decider(self) -> Decider:
        return Decider(self.rule_base, self._texts.called)

    @cached_property
    def solver(self) -> Solver:
        return Solver(self.rule_base, self.circuits or CircuitCache(default_cache_dir(), self.rule_base.limits))

    @cached_property
    def _hierarchy(self) -> Hierarchy:
        return Hierarchy(self.rule_base)

    @cached_property
    def _without_relations(self) -> "Model":
        return replace(self, rule_base=self.rule_base.of_one)

    @property
    def _texts(self) -> TextsConfig:
        return self.spec.texts or TextsConfig()

    def _loaded(self) -> ModelPool:
        self.pool = self.pool or SamplingPool(LocalPool(engine_for(self.spec, self.rule_base)))
        return self.pool

    def _bearing_on(self, cases: Sequence[Case], facts: Facts) -> dict[RowId, bool]:
        """The facts about these cases, under their ids, and any others that the rules tie to them."""
        if not facts or self.rule_base.relates:
            return by_row(facts)
        others = facts if cases and self.ties(cases[0]) else {EVERY_SUBJECT: facts.get(EVERY_SUBJECT, {})}
        return by_row(others | {case.id: facts[case.name] for case in cases if case.name in facts})

    def _require_askable(self, groups: Sequence[GroupCase]) -> None:
        if self.spec.model.readout == "head":
            raise InputError(
                f"relations need a language model to ask, and {self.spec.model.name} is read by a head. "
                "It can match two tables, with --against."
            )
        if self.spec.texts and not any(entity.text for group in groups for entity in group.entities):
            raise InputError("this model was tuned on texts, and these entities have none. Give it items with texts.")
        require_groundable_groups(self.rule_base, groups)


def _told_apart(cases: Sequence[Case]) -> list[Case]:
    """The cases, with a number after each id that an earlier case has for another text or other fields."""
    seen: dict[str, dict[tuple, int]] = {}
    apart = []
    for case in cases:
        own = seen.setdefault(case.id, {})
        number = own.setdefault((case.text, *case.facts.items()), len(own) + 1)
        kind = "text" if case.text or isinstance(case, Unwritten) else "row"
        apart.append(case if number == 1 else replace(case, id=f"{case.id} ({kind} {number})"))
    return apart
