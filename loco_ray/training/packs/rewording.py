"""Gives each pack its sentences in other words too, for training to draw from."""

import random
from dataclasses import replace

from loco_ray.english.denials import wide_phrasing
from loco_ray.english.phrasing import own_phrasing, varied_phrasing
from loco_ray.model.prompts import VARIED, WIDE
from loco_ray.records import Pack, Statement
from loco_ray.rules.rulebase import RuleBase

_REWORDINGS = 4


class Reworder:
    """Words a pack in other ways. One phrasing serves a whole pack, so that its sentences share their openings."""

    def __init__(self, rule_base: RuleBase, variety: str, seed: int) -> None:
        self._rule_base, self._is_varied = rule_base, bool(variety)
        self._draw_phrasing = {VARIED: varied_phrasing, WIDE: wide_phrasing}.get(variety, own_phrasing)
        self._rewords = self._is_varied or any(predicate.others for predicate in rule_base.predicates.values())
        self._seed = seed
        self._statements: dict[str, Statement] = {}

    def sentence(self, statement: Statement) -> str:
        """As the rule base writes it. Only a sentence that came from here can be reworded."""
        sentence = self._rule_base.sentence(statement)
        self._statements[sentence] = statement
        return sentence

    def with_rewordings(self, pack: Pack) -> Pack:
        if not self._rewords:
            return pack
        draw = random.Random(f"{self._seed} {pack.subject} {pack.texts}")
        rewordings = []
        for _ in range(_REWORDINGS):
            phrased = self._rule_base.phrased(self._draw_phrasing(draw))
            rewordings.append([phrased.sentence(self._statements[text]) for text in pack.texts])
        return replace(pack, rewordings=rewordings, affirmations=self._affirmations(pack) if self._is_varied else [])

    def _affirmations(self, pack: Pack) -> list[str]:
        return [self._rule_base.sentence(self._statements[text]._replace(negated=False)) for text in pack.texts]
