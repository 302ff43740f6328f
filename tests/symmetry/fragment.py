"""ProofWriter's fragment of English, read into first-order logic with no help from spaCy or the engine.

The reading is strict: wrong agreement, an unbound pronoun or a mix of "and" and "or" raises Unreadable.
A formula is ("atom", predicate, *terms), ("not", f), ("and", *fs), ("or", *fs) or ("all", f), which binds X.
"""

import re

from pysat.solvers import Minisat22

X = "?x"
PERSON = ("atom", "person", X)
VERBS = {"chase": "chased", "eat": "eaten", "like": "liked", "need": "needed", "see": "seen", "visit": "visited"}
ADJECTIVE = "(?:big|blue|cold|furry|green|kind|nice|quiet|red|rough|round|smart|white|young)"
ADJECTIVES = f"{ADJECTIVE}(?:, {ADJECTIVE})*"
ENTITY = r"(?:the (?:bald eagle|[a-z]+)|anne|bob|charlie|dave|erin|fiona|gary|harry)"
SUBJECT = rf"(?:{ENTITY}|something|someone|it|they|nothing|no one)"


class Unreadable(ValueError):
    pass


def negate(formula):
    return ("not", formula)


def implies(condition, outcome):
    return ("or", negate(condition), outcome)


def none_is(formula, personal):
    return ("all", negate(("and", formula, PERSON) if personal else formula))


def read(sentence):
    if not re.fullmatch(r"[A-Z][^.]*\.", sentence):
        raise Unreadable(sentence)
    return statement(sentence[:-1].lower())


def statement(text):
    if found := re.fullmatch(r"(?:it is not the case that|it is false that) (.+)", text):
        return negate(statement(found[1]))
    if found := re.fullmatch(r"if (.+?),? then (.+)", text):
        return conditional(text, found[1], found[2])
    if found := re.fullmatch(r"(.+) if (.+)", text):
        return conditional(text, found[2], found[1])
    if found := re.fullmatch(rf"there is no ({ADJECTIVES}) (thing that|person who) (.+)", text):
        return none_is(("and", properties(found[1]), predicates(found[3], X, False)), "person" in found[2])
    if found := re.fullmatch(rf"(all |no |every |)({ADJECTIVES}) (things?|people|person) (.+)", text):
        plural = found[3] in ("things", "people")
        if found[1] != "no " and plural == (found[1] == "every "):
            raise Unreadable(text)
        outcome = predicates(found[4], X, plural)
        return none_is(
            ("and", properties(found[2]), outcome if found[1] == "no " else negate(outcome)), "pe" in found[3]
        )
    if found := re.fullmatch(r"(everything that|everyone who|nothing that|no one who) (.+)", text):
        return relative(found[1], found[2])
    if re.search(r"\b(something|someone|it|they)\b", text):
        raise Unreadable(text)
    return clauses(text)


def relative(opening, rest):
    """ "Everything that is red likes the cat": exactly one place must divide the two predicates."""
    readings = []
    for space in re.finditer(" ", rest):
        try:
            condition = predicates(rest[: space.start()], X, False)
            outcome = predicates(rest[space.end() :], X, False)
        except Unreadable:
            continue
        readings.append(("and", condition, outcome if opening.startswith("no") else negate(outcome)))
    if len(readings) != 1:
        raise Unreadable(rest)
    return none_is(readings[0], opening.endswith("who"))


def conditional(text, antecedent, consequent):
    mentions = re.findall(r"\b(something|someone|it|they)\b", text)
    formula = implies(clauses(antecedent), clauses(consequent))
    if not mentions:
        return formula
    pronoun = {"something": "it", "someone": "they"}.get(mentions[0])
    # A "something" that the antecedent does not mention would be existential.
    if not pronoun or set(mentions[1:]) - {pronoun} or not re.search(rf"\b({mentions[0]}|{pronoun})\b", antecedent):
        raise Unreadable(text)
    return ("all", implies(PERSON, formula) if pronoun == "they" else formula)


def connective(text):
    used = set(re.findall(r" (and|or) ", text))
    if len(used) > 1:
        raise Unreadable(text)
    return used.pop() if used else "and"


def clauses(text):
    if found := re.fullmatch(r"(?:(.+) or )?there is (nothing that|no one who) (.+)", text):
        denial = none_is(predicates(found[3], X, False), "who" in found[2])
        if found[1] and " and " in found[1]:
            raise Unreadable(text)
        return ("or", clauses(found[1]), denial) if found[1] else denial
    return (connective(text), *map(clause, re.split(rf" (?:and|or) (?={SUBJECT} )", text)))


def clause(text):
    if not (found := re.fullmatch(rf"({SUBJECT}) (.+)", text)):
        raise Unreadable(text)
    subject, rest = found.groups()
    if subject in ("nothing", "no one"):
        return none_is(predicates(rest, X, False), subject == "no one")
    return predicates(rest, subject if re.fullmatch(ENTITY, subject) else X, subject == "they")


def properties(adjectives):
    return ("and", *(("atom", adjective, X) for adjective in adjectives.split(", ")))


def predicates(text, subject, plural):
    be, do, ending = ("are", "do", "") if plural else ("is", "does", "s")
    formulas = []
    previous = ""
    for piece in re.split(" (?:and|or) ", text):
        if re.fullmatch(rf"(not )?{ADJECTIVE}", piece) and re.fullmatch(rf"{be} {ADJECTIVE}", previous):
            piece = f"{be} {piece}"
        previous = piece
        readings = {rf"{be} (not )?({ADJECTIVE})": None}
        for verb, participle in VERBS.items():
            readings[rf"(?:({do} not ){verb}|{verb}{ending}) ({ENTITY})"] = (verb, False)
            readings[rf"{be} (not )?{participle} by ({ENTITY})"] = (verb, True)
        for pattern, relation in readings.items():
            if found := re.fullmatch(pattern, piece):
                terms = (found[2], subject) if relation and relation[1] else (subject, found[2])
                atom = ("atom", relation[0], *terms) if relation else ("atom", found[2], subject)
                formulas.append(negate(atom) if found[1] else atom)
                break
        else:
            raise Unreadable(text)
    return (connective(text), *formulas)


def constants(formula):
    return set(formula[2:]) - {X} if formula[0] == "atom" else set().union(*map(constants, formula[1:]))


def equivalent(left, right):
    """With one variable and no equality, two unnamed individuals are enough to find any difference."""
    domain = [*sorted(constants(left) | constants(right)), "unnamed 1", "unnamed 2"]
    variables = {}
    with Minisat22() as solver:

        def encode(formula, x):
            kind, *operands = formula
            if kind == "atom":
                return variables.setdefault(tuple(x if term == X else term for term in operands), len(variables) + 1)
            if kind == "not":
                return -encode(operands[0], x)
            cases = [(operands[0], one) for one in domain] if kind == "all" else [(operand, x) for operand in operands]
            sign = -1 if kind == "or" else 1
            inputs = [sign * encode(*case) for case in cases]
            gate = variables.setdefault(object(), len(variables) + 1)
            solver.append_formula(
                [*([-gate, literal] for literal in inputs), [gate, *(-literal for literal in inputs)]]
            )
            return sign * gate

        first, second = encode(left, None), encode(right, None)
        return not solver.solve([first, -second]) and not solver.solve([-first, second])
