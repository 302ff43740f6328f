"""The formula language. Operators, tightest first: ~ & ^ | -> <->. `not`, `and` and `or` are ~, & and |.

A comparison on a field binds tighter than any.
"""

import re
from collections.abc import Callable, Collection
from typing import NamedTuple

from loco_ray.errors import InputError, suggest
from loco_ray.logic.formula import Formula, Op, rename
from loco_ray.records import Atom

MAX_DEPTH = 64
_LONGEST_COMPARISON = 20_000

Lookup = Callable[[str], str | None]
"""The predicate that goes by another name too, or None. It may raise an InputError, which is given a column."""
Compare = Callable[[str, str], tuple[Formula, int] | None]
"""Given a field's name and the text after it: the comparison, and its length in that text. None for any other name."""

_TOKEN = re.compile(
    r"""(?P<symbol><->|->|[~&^|(),])|["“](?P<quoted>[^"”]+)["”]|(?P<name>\w(?:[\w'.]|-(?!>))*)|(?P<stray>\S)"""
)
_FUNCTIONS = {"exactly_one": "exactly_one", "at_most_one": "at_most_one", "at_least_one": "|"}
_SHORTHANDS = {
    "transitive": "a(x, y) & a(y, z) -> a(x, z)",
    "symmetric": "a(x, y) <-> a(y, x)",
    "asymmetric": "a(x, y) -> ~a(y, x)",
    "inverse": "a(x, y) <-> b(y, x)",
    "functional": "~(a(x, y) & a(x, z))",
    "one_to_one": "~(a(x, y) & a(x, z)) & ~(a(x, z) & a(y, z)) & ~(a(x, y) & a(y, z))",
}
_VARIABLE = re.compile(r"[A-Za-z]\d*'*")
_ARGUMENTS = ("no arguments", "one argument", "two arguments")
_LOOSEST_FIRST = ("<->", "->", "|", "^", "&")
_WORDS = {"~": "not", "&": "and", "|": "or"}
_MISTAKEN_FOR = {"~": "! ¬", "&": "∧", "->": "= → -", "<->": "<"}
_MEANT = {written: meant for meant, ways in _MISTAKEN_FOR.items() for written in ways.split()}
_SPACES = " Put a name that has spaces in double quotes."


class FormulaError(InputError):
    def __init__(self, text: str, column: int, cause: str) -> None:
        start = max(0, column - 60)
        excerpt = re.sub(r"\s", " ", text[start : column + 40])
        super().__init__(f"column {column} of the formula: {cause}\n    {excerpt}\n    {'^':>{column - start}}")
        self.text, self.column, self.cause = text, column, cause

    def __reduce__(self) -> tuple[type, tuple[str, int, str]]:
        return FormulaError, (self.text, self.column, self.cause)


class _Token(NamedTuple):
    kind: str
    text: str
    column: int


def parse(
    text: str,
    known: Collection[str] | None = None,
    max_depth: int = MAX_DEPTH,
    lookup: Lookup = lambda _: None,
    arity: Callable[[str], int] = lambda _: 1,
    compare: Compare = lambda name, rest: None,
) -> Formula:
    """The formula over predicates' names, or over an `Atom` for each where it speaks of several entities.

    Where `known` is given, any other name is an error, unless `lookup` finds it.
    """
    return _Parser(text, known, max_depth, lookup, arity, compare).parse()


class _Parser:
    def __init__(
        self,
        text: str,
        known: Collection[str] | None,
        max_depth: int,
        lookup: Lookup,
        arity: Callable[[str], int],
        compare: Compare,
    ) -> None:
        self.text, self.known, self.max_depth, self.lookup = text, known, max_depth, lookup
        self.arity, self.compare = arity, compare
        self.entities: set[str] = set()
        self.bare: dict[str, int] = {}
        """The predicates that were given no arguments, each with its first column."""
        kinds = ((match.lastgroup or "", match) for match in _TOKEN.finditer(text))
        self.tokens = [_Token(kind, match[kind], match.start() + 1) for kind, match in kinds]
        self.tokens.append(_Token("end", "", len(text.rstrip()) + 1))
        self.position = 0

    @property
    def next(self) -> _Token:
        return self.tokens[self.position]

    def parse(self) -> Formula:
        formula = self.binary(0, 0)
        if self.next.kind != "end":
            raise self.unexpected("an operator")
        relates = len(self.entities) > 1
        for name, column in self.bare.items():
            if self.arity(name) > (0 if relates else 1):
                raise self.miscounted(name, column)
        if relates:
            return rename(formula, lambda atom: atom if isinstance(atom, Atom) else Atom(atom, ()))
        return rename(formula, lambda atom: getattr(atom, "predicate", atom)) if self.entities else formula

    def miscounted(self, name: str, column: int) -> FormulaError:
        count = self.arity(name)
        example = Atom(name, ("x", "y")[:count])
        return FormulaError(self.text, column, f"{name!r} takes {_ARGUMENTS[count]}, as in {example}.")

    def accept(self, symbol: str) -> bool:
        found = self.next.kind == "symbol" and self.next.text == symbol
        found = found or self.is_word_for(symbol)
        self.position += found
        return found

    def is_word_for(self, symbol: str) -> bool:
        """A word is an operator only where no predicate could stand, so a predicate may still be called `not`."""
        word = self.next
        if word.kind != "name" or word.text.lower() != _WORDS.get(symbol):
            return False
        following = self.tokens[self.position + 1]
        if symbol == "~" and following.kind not in ("name", "quoted") and following.text not in ("(", "~"):
            return False
        phrase = self.tokens[self.position - (symbol != "~") : self.position + 2]
        name = " ".join(token.text for token in phrase)
        if all(token.kind == "name" for token in phrase) and self.known and self.meaning(name, word.column):
            raise FormulaError(self.text, word.column, f"{name!r} is a predicate too. Quote it, or write {symbol!r}.")
        return True

    def meaning(self, name: str, column: int) -> str | None:
        if self.known is None or name in self.known:
            return name
        try:
            return self.lookup(name)
        except InputError as error:
            raise FormulaError(self.text, column, str(error)) from None

    def unexpected(self, wanted: str) -> FormulaError:
        found = "the formula ends" if self.next.kind == "end" else f"found {self.next.text!r}"
        meant = _MEANT.get(self.next.text.lower())
        hint = f" Did you mean {meant!r}?" if meant else ""
        if self.next.text in ("<", ">", "=") and self.tokens[self.position - 1].kind == "name":
            hint += " Only what 'fields' lists can be compared."
        if not meant and self.position and self.next.kind == self.tokens[self.position - 1].kind == "name":
            hint = _SPACES
        return FormulaError(self.text, self.next.column, f"expected {wanted}, but {found}.{hint}")

    def binary(self, level: int, depth: int) -> Formula:
        if level == len(_LOOSEST_FIRST):
            return self.operand(depth)
        symbol = _LOOSEST_FIRST[level]
        args = [self.binary(level + 1, depth)]
        if symbol in ("<->", "->"):
            return Op(symbol, (args[0], self.binary(level, depth + 1))) if self.accept(symbol) else args[0]
        while self.accept(symbol):
            args.append(self.binary(level + 1, depth))
        return Op(symbol, tuple(args)) if len(args) > 1 else args[0]

    def operand(self, depth: int) -> Formula:
        token = self.next
        if depth > self.max_depth:
            raise FormulaError(self.text, token.column, f"nested more than {self.max_depth} levels deep.")
        if self.accept("~"):
            return Op("~", (self.operand(depth + 1),))
        if self.accept("("):
            return self.closed(self.binary(0, depth + 1))
        if token.kind not in ("name", "quoted"):
            raise self.unexpected("a predicate")
        self.position += 1
        if (comparison := self.comparison(token)) is not None:
            return comparison
        if self.accept("("):
            return self.call(token, depth)
        if name := self.meaning(token.text, token.column):
            self.bare.setdefault(name, token.column)
            return name
        runs_on = token.kind == "name" and self.next.kind in ("name", "quoted")
        is_spaced = runs_on and self.next.text.lower() not in _WORDS.values()
        hint = _SPACES if is_spaced else suggest(token.text, self.known or ())
        raise FormulaError(self.text, token.column, f"unknown predicate {token.text!r}.{hint}")

    def comparison(self, field: _Token) -> Formula | None:
        start = field.column - 1 + len(field.text) + 2 * (field.kind == "quoted")
        try:
            found = self.compare(field.text, self.text[start : start + _LONGEST_COMPARISON])
        except InputError as error:
            raise FormulaError(self.text, field.column, str(error)) from None
        while found and self.next.column <= start + found[1]:
            self.position += 1
        return found and found[0]

    def call(self, function: _Token, depth: int) -> Formula:
        if function.kind == "quoted" or function.text not in _FUNCTIONS:
            return self.application(function)
        args = [self.binary(0, depth + 1)]
        while self.accept(","):
            args.append(self.binary(0, depth + 1))
        return self.closed(Op(_FUNCTIONS[function.text], tuple(args)))

    def application(self, head: _Token) -> Formula:
        """A predicate with its variables, or a shorthand with its relations."""
        name = self.meaning(head.text, head.column) if self.known else None
        if not name and head.text not in _SHORTHANDS:
            hint = suggest(head.text, [*_FUNCTIONS, *_SHORTHANDS, *(self.known or ())])
            hint = hint or " A predicate that takes arguments needs a sentence."
            raise FormulaError(self.text, head.column, f"unknown function {head.text!r}.{hint}")
        arguments = [self.argument()]
        while self.accept(","):
            arguments.append(self.argument())
        is_shorthand = head.text in _SHORTHANDS and (not name or arguments[0].text in (self.known or ()))
        return self.closed(self.shorthand(head, arguments) if is_shorthand else self.atom(name or "", head, arguments))

    def argument(self) -> _Token:
        if self.next.kind not in ("name", "quoted"):
            raise self.unexpected("a name")
        self.position += 1
        return self.tokens[self.position - 1]

    def atom(self, name: str, head: _Token, arguments: list[_Token]) -> Atom:
        if len(arguments) != self.arity(name):
            raise self.miscounted(name, head.column)
        for argument in arguments:
            if argument.kind != "name" or not _VARIABLE.fullmatch(argument.text):
                cause = (
                    f"{argument.text!r} is not a variable. A rule holds for all entities: write a letter, such as x."
                )
                raise FormulaError(self.text, argument.column, cause)
        entities = tuple(argument.text for argument in arguments)
        if len(set(entities)) < len(entities):
            raise FormulaError(self.text, arguments[1].column, f"{name!r} relates distinct entities.")
        self.entities.update(entities)
        return Atom(name, entities)

    def shorthand(self, head: _Token, arguments: list[_Token]) -> Formula:
        wanted = "ab" if head.text == "inverse" else "a"
        if len(arguments) != len(wanted):
            example = Atom(head.text, ("better", "worse")[: len(wanted)])
            raise FormulaError(self.text, head.column, f"{head.text} takes {_ARGUMENTS[len(wanted)]}, as in {example}.")
        relations = dict(zip(wanted, map(self.relation, arguments), strict=True))
        pattern = parse(_SHORTHANDS[head.text], wanted, arity=lambda _: 2)
        self.entities.update("xy")
        return rename(pattern, lambda atom: atom._replace(predicate=relations[atom.predicate]))

    def relation(self, token: _Token) -> str:
        name = self.meaning(token.text, token.column)
        if not name:
            cause = f"unknown predicate {token.text!r}.{suggest(token.text, self.known or ())}"
            raise FormulaError(self.text, token.column, cause)
        if self.arity(name) != 2:
            raise FormulaError(
                self.text, token.column, f"{name!r} is no relation: it needs a sentence with {{x}} and {{y}}."
            )
        return name

    def closed(self, formula: Formula) -> Formula:
        if not self.accept(")"):
            raise self.unexpected("')'")
        return formula
