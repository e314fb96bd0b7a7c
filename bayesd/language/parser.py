"""Program text -> syntax tree."""

import math
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any

from lark import Lark, Token, Transformer, UnexpectedCharacters, UnexpectedToken, v_args
from lark.lark import PostLex

from bayesd import limits
from bayesd.errors import InputError, LimitError, Place, suggestion
from bayesd.language import syntax
from bayesd.language.syntax import Node

Body = tuple[syntax.Statement | syntax.Loop, ...]
ACCUMULATORS = ("log_likelihood", "log_prior")
KEYWORDS = {"if": "IF", "else": "_ELSE"}
CLOSERS = {"(": ")", "[": "]", "{": "}"}
CONTINUE_A_LINE = {"TILDE", "ASSIGN", "INCREMENT", "COMPARE", "POWER", "TIMES", "PLUS", "MINUS", "AND", "OR", "NOT"}
CHARACTER_HINTS = {
    "&": "Write `and`.",
    "|": "Write `or`; a density is `log_density(x, dist)`.",
    "!": "Write `not`, or `!=`.",
    "?": "Write `where(condition, a, b)`.",
    "−": "Write a plain `-`.",
    "×": "Write `*`.",
    **dict.fromkeys("“”‘’", "Write plain quotes."),
    **dict.fromkeys("\"'`", "It is not closed on this line."),
}


@lru_cache(maxsize=32)
def parse(code: str) -> Body:
    program: Body = _parse(code, "block")
    _check_depth(program)
    return program


def parse_expression(code: str) -> Node:
    """Exactly one expression, as on the right of a statement."""
    expression: Node = _parse(code, "expression")
    _check_depth((expression,))
    return expression


def _parse(code: str, start: str) -> Any:
    if len(code) > limits.PROGRAM_CHARACTERS:
        raise LimitError(f"The program is longer than the limit of {limits.PROGRAM_CHARACTERS:,} characters.")
    text = re.sub(r"\r\n?", "\n", code.removeprefix("\ufeff")) + "\n"
    try:
        return _parser().parse(text, start=start)
    except UnexpectedCharacters as error:
        raise _stray(error.char, Place(error.line, error.column)) from None
    except UnexpectedToken as error:
        ended = error.token.type in ("_SEPARATOR", "$END")
        message = "The expression ends too soon." if ended and start == "expression" else _unexpected(error, text)
        raise InputError(message, _place(error.token)) from None


def _place(token: Token) -> Place:
    return Place(token.line or 1, token.column or 1)


def _stray(character: str, place: Place) -> InputError:
    hint = CHARACTER_HINTS.get(character, "A name with other characters than letters and digits goes in backticks.")
    return InputError(f"The character {character!r} cannot stand here. {hint}", place)


def _unexpected(error: UnexpectedToken, text: str) -> str:
    token, expected = error.token, error.expected
    if token.type == "IF" or (token == "if" and "TIMES" in expected):
        return "`if` chooses between statements. To choose between values, write `where(condition, a, b)`."
    line = text.split("\n")[_place(token).line - 1]
    if token.type in ("_SEPARATOR", "$END"):
        if "<-" in line:
            return "The statement has no `~` or `=`. Assignment is written `=`, not `<-`."
        if line.lstrip()[:1] in ("+", "-"):
            return "This line starts with an operator. To continue a statement, end the line before with it."
        return "The statement ends too soon. Write `x ~ distribution(...)` or `x = expression`."
    if "NUMBER" in expected:
        return f"Found `{token}` where a value was expected."
    if token.type in ("NAME", "NUMBER", "LPAR") and "TIMES" in expected:
        return f"Found `{token}` right after a value. Is an operator such as `*`, a comma or a `;` missing?"
    if token.type == "COMPARE" and "AND" in expected:
        return "Comparisons do not chain. Write `a < b and b < c`."
    if token.type == "LPAR" and "NAME" in expected:
        return "A loop is written `for t in 1:T { ... }`, without brackets."
    return f"`{token}` cannot stand here."


def _check_depth(roots: tuple[Node, ...]) -> None:
    level = list(roots)
    for _ in range(limits.NESTING):
        level = [child for node in level for child in node.children()]
    if level:
        raise LimitError(f"The program is nested deeper than the limit of {limits.NESTING} levels.", level[0].place)


def _with_branches(tokens: list[Token]) -> Iterator[Token]:
    """Marks the keywords `if` and `else`, and ends the statement after any `}` that no `else` follows."""
    previous, ending = None, list[Token]()
    for token, following in zip(tokens, [*tokens[1:], None], strict=False):
        if previous == "}" and token == "\n":
            continue
        if token == "\n" and previous is not None and previous.type == "_ELSE":
            continue
        starts = previous is None or previous.type in ("_SEPARATOR", "_ELSE") or previous in ("{", "}")
        if starts and token in KEYWORDS and following not in ("~", "=", "+=", "["):
            token = token.update(type=KEYWORDS[token])
        if token.type == "_ELSE" and previous != "}":
            raise InputError("`else` follows the `}` of an `if`.", _place(token))
        yield from (token,) if token.type == "_ELSE" else (*ending, token)
        previous, ending = token, [Token.new_borrow_pos("_SEPARATOR", "\n", token)] if token == "}" else []
    yield from ending


class _Layout(PostLex):
    """Decides which newlines end a statement, and names a bracket that is left open."""

    def process(self, stream: Iterator[Token]) -> Iterator[Token]:
        opened: list[Token] = []
        previous = "_SEPARATOR"
        for token in _with_branches(list(stream)):
            if token == "\n" and (previous in CONTINUE_A_LINE or (opened and opened[-1] != "{")):
                continue
            previous = token.type
            if token in CLOSERS:
                opened.append(token)
            elif token in CLOSERS.values():
                if not opened:
                    raise InputError(f"This `{token}` closes nothing.", _place(token))
                if CLOSERS[opened[-1]] != token:
                    break
                opened.pop()
            elif token in ("~", ";") and opened and opened[-1] != "{":
                break
            separator = Token.new_borrow_pos("_SEPARATOR", ";", token)
            yield from (separator, token) if token == "}" else (token,)
        if opened:
            raise InputError(f"This `{opened[-1]}` is never closed by `{CLOSERS[opened[-1]]}`.", _place(opened[-1]))


@v_args(inline=True)
class _Builder(Transformer[Token, Any]):
    def block(self, *statements: Node | tuple[Node, ...]) -> tuple[Node, ...]:
        return tuple(item for group in statements for item in (group if isinstance(group, tuple) else (group,)))

    def body(self, block: Body) -> Body:
        return block

    def branch(self, keyword: Token, test: Node, *bodies: Body) -> tuple[Node, ...]:
        place = _place(keyword)
        return tuple(
            syntax.Loop(place, syntax.Clause(place, "", syntax.Condition(test.place, test, wanted)), body)
            for wanted, body in zip((True, False), bodies, strict=False)
        )

    def loop(self, clause: syntax.Clause, body: Body) -> Node:
        return syntax.Loop(clause.place, clause, body)

    def clause(self, keyword: Token, variable: syntax.Name, over: Node) -> Node:
        return syntax.Clause(_place(keyword), variable.name, over)

    def statement(self, left: Node, operator: Token, right: Node) -> Node:
        base, subscripts = (left.base, left.subscripts) if isinstance(left, syntax.Index) else (left, ())
        if not isinstance(base, syntax.Name):
            raise InputError(
                f"The left of `{operator}` must be a name, such as `x` or `x[i, j]`. To model a function of the data,"
                " name it first: `log_y = log(y); log_y ~ ...`.",
                left.place,
            )
        if operator == "+=" and (subscripts or base.name not in ACCUMULATORS):
            hint = suggestion(base.name, ACCUMULATORS) or " For a total, write `sum(... for i in 1:N)`."
            raise InputError(f"Only `log_likelihood` and `log_prior` take `+=`.{hint}", left.place)
        if operator != "+=" and base.name in ACCUMULATORS:
            raise InputError(f"`{base.name}` is reserved. Add to it with `{base.name} += ...`.", left.place)
        return syntax.Statement(left.place, base.name, subscripts, str(operator), right)

    random = assignment = increment = statement

    def chain(self, *parts: Any) -> Node:
        return syntax.Chain(_place(parts[1]), parts[::2], tuple(map(str, parts[1::2])))

    either = both = comparison = sum = product = power = chain

    def unary(self, operator: Token, operand: Node) -> Node:
        return syntax.Unary(_place(operator), str(operator), operand)

    def span(self, first: Node, _: Token, last: Node) -> Node:
        return syntax.Span(first.place, first, last)

    def everything(self, colon: Token) -> Node:
        return syntax.Everything(_place(colon))

    def index(self, base: Node, *subscripts: Node) -> Node:
        return syntax.Index(base.place, base, subscripts)

    def call(self, function: syntax.Name, *arguments: Node) -> Node:
        return syntax.Call(function.place, function.name, arguments)

    def named(self, name: syntax.Name, _: Token, value: Node) -> Node:
        return syntax.Named(name.place, name.name, value)

    def listing(self, bracket: Token, *items: Node) -> Node:
        return syntax.Listing(_place(bracket), items)

    def comprehension(self, element: Node, clause: syntax.Clause) -> Node:
        return syntax.Comprehension(element.place, element, clause)

    def bracketed(self, inside: syntax.Comprehension) -> Node:
        return replace(inside, bracketed=True)

    def number(self, token: Token) -> Node:
        return syntax.Number(_place(token), float(token))

    def constant(self, token: Token) -> Node:
        return syntax.Number(_place(token), {"inf": math.inf, "true": 1.0, "false": 0.0}[token])

    def text(self, token: Token) -> Node:
        return syntax.Text(_place(token), re.sub(r"\\(.)", r"\1", token[1:-1]))

    def name(self, token: Token) -> Node:
        place = _place(token)
        if token.type == "NAME":
            for offset, character in enumerate(token):
                if character != "." and not ("_" + character).isidentifier():
                    raise _stray(character, Place(place.line, place.column + offset))
        return syntax.Name(place, unicodedata.normalize("NFC", token.strip("`")))


@cache
def _parser() -> Lark:
    grammar = files("bayesd.language").joinpath("grammar.lark").read_text(encoding="utf-8")
    starts = ["block", "expression"]
    return Lark(grammar, start=starts, parser="lalr", lexer="basic", postlex=_Layout(), transformer=_Builder())
