"""The right side of a formula -> its terms, by the algebra of Wilkinson and Rogers (1973) as R applies it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from bayesd.errors import InputError, LimitError
from bayesd.formula.computing import columns_in
from bayesd.formula.membership import Membership, read_membership
from bayesd.formula.parsing import identity, spell, split, word_of
from bayesd.language.syntax import Call, Chain, Everything, Name, Node, Number, Unary

MOST_TERMS = 1000
SMOOTHS, PROCESSES, SERIES = ("s", "t2"), ("gp",), ("ar", "ma", "arma")
STANDING_ALONE = (*SMOOTHS, *PROCESSES, *SERIES, "offset")
UNSUPPORTED = {
    **dict.fromkeys(("te", "ti"), " Use `t2` for a tensor product."),
    **dict.fromkeys(("bs", "ns"), " Use `s` for a spline, or `poly`."),
    **dict.fromkeys(("me", "mi", "cs", "cse", "mmc", "car", "sar", "cosy", "unstr", "fcor", "re"), ""),
}

Term = tuple[Node, ...]  # The variables that are multiplied.
_Product = frozenset[int]


@dataclass(frozen=True)
class GroupTerm:
    coefficients: "Terms"
    membership: Membership
    correlated: bool
    label: str | None  # The ID of `(1 | ID | g)`.


@dataclass
class Terms:
    intercept: bool = True
    centred: bool = True  # False for `0 + Intercept`.
    population: list[Term] = field(default_factory=list)
    monotonic: list[Term] = field(default_factory=list)
    special: list[Call] = field(default_factory=list)  # Smooths, processes, series and offsets.
    groups: list[GroupTerm] = field(default_factory=list)

    def calls(self, *functions: str) -> list[Call]:
        return [call for call in self.special if call.function in functions]

    def columns(self) -> Iterator[str]:
        groupings = (group.membership.variables for group in self.groups)
        for term in (*self.population, *self.monotonic, self.special, *groupings):
            for variable in term:
                yield from columns_in(variable)
        for group in self.groups:
            yield from group.coefficients.columns()


def is_call(node: Node, *functions: str) -> bool:
    return isinstance(node, Call) and node.function in functions


def _is_group(node: Node) -> bool:
    return isinstance(node, Unary) and node.operator == "(" and len(split(node.operand, "|", "||")) > 1


def read_terms(right: Node, others: Sequence[str] = ()) -> Terms:
    """`others` are the columns that `.` stands for."""
    algebra = _Algebra(others)
    products = sorted(algebra.expand(right), key=len)
    terms = Terms(algebra.intercept)
    for term in (tuple(algebra.variables[k] for k in sorted(product)) for product in products):
        first = term[0]
        if alone := [variable for variable in term if _is_group(variable) or is_call(variable, *STANDING_ALONE)]:
            if len(term) > 1:
                hint = " Use its argument `by`." if is_call(alone[0], *SMOOTHS, *PROCESSES) else ""
                raise InputError(f"`{spell(alone[0])}` cannot be part of an interaction.{hint}", alone[0].place)
            if isinstance(first, Unary):
                terms.groups += _group_terms(first)
            elif isinstance(first, Call):
                terms.special.append(first)
        elif len(term) == 1 and isinstance(first, Name) and first.name == "Intercept":
            if algebra.intercept:
                raise InputError(
                    "`Intercept` is the intercept that is not centred. Write `0 + Intercept`.", first.place
                )
            terms.intercept, terms.centred = True, False
        else:
            (terms.monotonic if any(is_call(variable, "mo") for variable in term) else terms.population).append(term)
    return terms


def _group_terms(bracketed: Unary) -> list[GroupTerm]:
    chain = bracketed.operand
    assert isinstance(chain, Chain)
    if len(chain.operands) > 3 or chain.operators[1:] not in ((), ("|",)):
        raise InputError(f"`{spell(bracketed)}` should be `(x | g)`, `(x || g)` or `(x | ID | g)`.", bracketed.place)
    coefficients, right = read_terms(chain.operands[0]), read_terms(chain.operands[-1])
    for side in (coefficients, right):
        nested = (group.membership.variables[0] for group in side.groups)
        for node in (*side.special, *(term[0] for term in side.monotonic), *nested):
            raise InputError(f"`{spell(node)}` is not supported inside a group term.", node.place)
    if not right.population or not (coefficients.intercept or coefficients.population):
        raise InputError(f"`{spell(bracketed)}` needs a coefficient and a grouping column.", bracketed.place)
    label = word_of(chain.operands[1]) if len(chain.operands) == 3 else None
    found = []
    for membership, correlated, own in map(read_membership, right.population):
        found.append(GroupTerm(coefficients, membership, correlated and chain.operators[0] == "|", own or label))
    return found


def _distinct(products: Iterable[_Product]) -> list[_Product]:
    found: dict[_Product, None] = {}
    for product in products:
        found[product] = None
        if len(found) > MOST_TERMS:
            raise LimitError(f"The formula expands to more than the limit of {MOST_TERMS:,} terms.")
    return list(found)


def _crossed(left: list[_Product], right: list[_Product]) -> list[_Product]:
    return _distinct(a | b for a in left for b in right)


class _Algebra:
    """Variables are numbered as they first appear, which is their order within an interaction."""

    def __init__(self, others: Sequence[str]) -> None:
        self.intercept, self._others = True, others
        self.variables: list[Node] = []
        self._numbers: dict[str, int] = {}

    def expand(self, node: Node, adding: bool = True) -> list[_Product]:
        match node:
            case Number(value=0 | 1 as number):
                self.intercept = bool(number) == adding
                return []
            case Everything():
                return _distinct(self._variable(Name(node.place, name)) for name in self._others)
            case Unary(operator="-", operand=operand):
                self.expand(operand, not adding)
                return []
            case Unary(operator="+" | "(", operand=operand) if not _is_group(node):
                return self.expand(operand, adding)
            case Chain(operators=("^",), operands=(base, Number(value=order))) if order >= 1 and order.is_integer():
                return self._power(node, self.expand(base, adding), int(order))
            case Chain(operators=signs) if set(signs) <= {"+", "-", "*", "/", ":", "%in%"}:
                return self._chain(node, adding)
            case Chain(operators=("|" | "||", *_)):
                raise InputError("A group term stands in brackets: `(1 | group)`.", node.place)
            case Call(function=function) if function in UNSUPPORTED:
                raise InputError(f"The term `{function}()` is not supported.{UNSUPPORTED[function]}", node.place)
            case Name() | Call() | Unary(operator="("):
                return [self._variable(node)]
        raise InputError(f"`{spell(node)}` is not a term. Arithmetic goes inside `I(...)`.", node.place)

    def _variable(self, node: Node) -> _Product:
        number = self._numbers.setdefault(identity(node), len(self.variables))
        if number == len(self.variables):
            self.variables.append(node)
        return frozenset([number])

    def _power(self, node: Node, base: list[_Product], order: int) -> list[_Product]:
        if len(base) == 1 and order > 1:  # R reads `x^2` as `x`, which nobody means.
            raise InputError(f"`^` crosses terms here. For a power, write `I({spell(node)})`.", node.place)
        found = base
        for _ in range(min(order, len(base)) - 1):
            found = _distinct([*found, *_crossed(found, base)])
        return found

    def _chain(self, node: Chain, adding: bool) -> list[_Product]:
        found = self.expand(node.operands[0], adding)
        for sign, operand in zip(node.operators, node.operands[1:], strict=True):
            right = self.expand(operand, adding != (sign == "-"))
            if sign not in "+-" and not (found and right):
                raise InputError(f"`{spell(node)}` needs terms on both sides of `{sign}`.", node.place)
            if sign == "-":
                found = [product for product in found if product not in right]
            elif sign == "/":
                found = _distinct([*found, *_crossed([frozenset[int]().union(*found)], right)])
            elif sign == "%in%":
                found = _crossed(found, [frozenset[int]().union(*right)])
            elif sign == ":":
                found = _crossed(found, right)
            else:
                found = _distinct([*found, *right, *(_crossed(found, right) if sign == "*" else ())])
        return found
