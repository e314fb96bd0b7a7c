"""Formula text -> the syntax nodes of the model language, and nodes -> the names that brms gives them.

Brackets stay in the tree, as a `Unary` with the operator `(`. A lone `.` is `Everything`.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import cache
from importlib.resources import files
from typing import Any

from lark import Lark, Token, Transformer, UnexpectedCharacters, UnexpectedToken, v_args

from bayesd.errors import InputError, Place, suggestion
from bayesd.language.syntax import Call, Chain, Everything, Name, Named, Node, Number, Text, Unary
from bayesd.language.writing import write_number

TRUTHS = {"TRUE": True, "T": True, "true": True, "FALSE": False, "F": False, "false": False}
RENAMED = str.maketrans(
    {"+": "P", "-": "M", "*": "MU", "/": "D", "^": "E", "=": "EQ", "$": "USD", **dict.fromkeys(" ()[],\"'?`\\", "")}
)


def parse(text: str, start: str = "formula") -> Node:
    try:
        tree: Any = _parser().parse(unicodedata.normalize("NFC", text), start=start)
    except UnexpectedCharacters as error:
        message = (
            f"The character {error.char!r} cannot stand in a formula. A column with such a name goes in backticks."
        )
        raise InputError(message, Place(error.line, error.column)) from None
    except UnexpectedToken as error:
        token = error.token
        if token.type == "$END":
            raise InputError("The formula ends too soon. Is a term or a `)` missing?", _place(token)) from None
        hint = " Is a `+` missing? A column name with spaces goes in backticks." * (token.type in ("NAME", "NUMBER"))
        raise InputError(f"`{token}` cannot stand here in a formula.{hint}", _place(token)) from None
    assert isinstance(tree, Node)
    return tree


def spell(node: Node) -> str:
    """The node as text, in one normal form."""
    match node:
        case Number(value=value):
            return write_number(value)
        case Text(value=text):
            return f'"{text}"'
        case Name(name=name):
            return name
        case Unary(operator=sign, operand=operand):
            return sign + spell(operand) + ")" * (sign == "(")
        case Chain(operands=(first, *rest), operators=signs):
            return spell(first) + "".join(sign + spell(item) for sign, item in zip(signs, rest, strict=True))
        case Named(name=name, value=value):
            return f"{name}={spell(value)}"
        case Call(function=function, arguments=arguments):
            return f"{function}({','.join(map(spell, arguments))})"
    return "."


def identity(node: Node) -> str:
    """Unlike `spell`, it tells the column `a+b` from a sum."""
    return repr([spell(part) for part in node.walk()])


def brms_name(text: str) -> str:
    """`I(x^2)` becomes `IxE2`. What is left can always be written in backticks."""
    return unicodedata.normalize("NFC", "".join(filter(str.isprintable, text.translate(RENAMED))))


def split(node: Node, *signs: str) -> Sequence[Node]:
    """The operands of a chain of these operators, or else the node alone."""
    return node.operands if isinstance(node, Chain) and set(node.operators) <= set(signs) else (node,)


class Arguments:
    """A call's arguments, matched by name and then by position as R matches them."""

    def __init__(self, call: Call, names: str, required: int = 1, variadic: bool = False) -> None:
        """The arguments without names of a `variadic` call are its `columns`."""
        self.call, known = call, names.split()
        self.columns = [node for node in call.arguments if not isinstance(node, Named)]
        self._given: dict[str, Node] = {}
        for node in (node for node in call.arguments if isinstance(node, Named)):
            if node.name not in known:
                hint = suggestion(node.name, known) or f" It takes {', '.join(known) or 'none by name'}."
                raise self.fault(f"has no supported argument `{node.name}`.{hint}")
            if self._given.setdefault(node.name, node.value) is not node.value:
                raise self.fault(f"is given `{node.name}` twice.")
        free = [name for name in known if name not in self._given]
        if variadic:
            if len(self.columns) < required:
                raise self.fault("needs a column.")
            return
        if len(self.columns) > len(free):
            raise self.fault("is given too many arguments.")
        self._given.update(zip(free, self.columns, strict=False))
        for name in (name for name in known[:required] if name not in self._given):
            raise self.fault(f"needs its argument `{name}`.")

    def fault(self, words: str) -> InputError:
        return InputError(f"`{spell(self.call)}` {words}", self.call.place)

    def __getitem__(self, name: str) -> Node:
        return self._given[name]

    def get(self, name: str) -> Node | None:
        node = self._given.get(name)
        return None if isinstance(node, Name) and node.name in ("NA", "NULL") else node

    def flag(self, name: str, default: bool) -> bool:
        if (node := self.get(name)) is None:
            return default
        if not isinstance(node, Name) or node.name not in TRUTHS:
            raise self.fault(f"takes TRUE or FALSE for `{name}`.")
        return TRUTHS[node.name]

    def counts(self, name: str, default: int, least: int, most: int) -> list[int]:
        """One whole number, or several in `c(...)`."""
        if (node := self.get(name)) is None:
            return [default]
        values = [item.value if isinstance(item, Number) else -1.0 for item in items(node)]
        if not values or not all(value.is_integer() and least <= value <= most for value in values):
            raise self.fault(f"takes a whole number from {least} to {most} for `{name}`.")
        return list(map(int, values))

    def count(self, name: str, default: int, least: int, most: int) -> int:
        first, *others = self.counts(name, default, least, most)
        if others:
            raise self.fault(f"takes one number for `{name}`.")
        return first

    def choice(self, name: str, choices: Sequence[str]) -> str:
        """The first is the default."""
        word = choices[0] if (node := self.get(name)) is None else word_of(node)
        if word not in choices:
            raise self.fault(f"does not support {name} = `{word}`. It takes {', '.join(choices)}.")
        return word


def word_of(node: Node) -> str:
    """A label, whether it was quoted or not."""
    return node.value if isinstance(node, Text) else spell(node)


def items(node: Node) -> Iterator[Node]:
    yield from node.arguments if isinstance(node, Call) and node.function == "c" else (node,)


def _place(token: Token) -> Place:
    return Place(token.line or 1, token.column or 1)


def _unquoted(token: Token) -> str:
    return re.sub(r"\\([\\`'\"])", r"\1", token[1:-1])


@v_args(inline=True)
class _Tree(Transformer[Token, Any]):
    def formula(self, *parts: Any) -> Node:
        return Chain(parts[0].place, parts[::2], tuple("^" if sign == "**" else str(sign) for sign in parts[1::2]))

    bar = both = comparison = sum = product = special = colon = power = formula

    def unary(self, sign: Token, operand: Node) -> Node:
        return Unary(_place(sign), str(sign), operand)

    def call(self, function: Node, *arguments: Node) -> Node:
        return Call(function.place, spell(function), arguments)

    def named(self, name: Node, value: Node) -> Node:
        return Named(name.place, spell(name), value)

    def number(self, token: Token) -> Node:
        return Number(_place(token), float(token.removesuffix("L")))

    def text(self, token: Token) -> Node:
        return Text(_place(token), _unquoted(token))

    def name(self, token: Token) -> Node:
        if token == ".":
            return Everything(_place(token))
        return Name(_place(token), str(token) if token.type == "NAME" else _unquoted(token))


@cache
def _parser() -> Lark:
    grammar = files("bayesd.formula").joinpath("grammar.lark").read_text(encoding="utf-8")
    return Lark(grammar, start=["formula", "argument"], parser="lalr", lexer="basic", transformer=_Tree())
