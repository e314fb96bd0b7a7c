"""The syntax tree of a program."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

from bayesd.errors import Place


@dataclass(frozen=True, eq=False)
class Node:
    place: Place

    def children(self) -> Iterator[Node]:
        for field in vars(self).values():
            yield from (item for item in (field if type(field) is tuple else (field,)) if isinstance(item, Node))

    def map(self, change: Callable[[Node], Node]) -> Self:
        """The same node with each child changed."""

        def changed(field: Any) -> Any:
            if type(field) is tuple:
                return tuple(map(changed, field))
            return change(field) if isinstance(field, Node) else field

        return replace(self, **{name: changed(field) for name, field in vars(self).items()})

    def walk(self) -> Iterator[Node]:
        yield self
        for child in self.children():
            yield from child.walk()


@dataclass(frozen=True, eq=False)
class Computed(Node):
    """A value put into the tree after parsing: `make(translator, scope)` gives its tensor, and translates `reads`."""

    make: Callable[..., Any]
    reads: tuple[Node, ...] = ()


@dataclass(frozen=True, eq=False)
class Number(Node):
    value: float


@dataclass(frozen=True, eq=False)
class Text(Node):
    value: str


@dataclass(frozen=True, eq=False)
class Name(Node):
    name: str


@dataclass(frozen=True, eq=False)
class Unary(Node):
    operator: str
    operand: Node


@dataclass(frozen=True, eq=False)
class Chain(Node):
    """Operators of one precedence, kept flat so that a long sum is not a deep tree."""

    operands: tuple[Node, ...]
    operators: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Span(Node):
    first: Node
    last: Node


@dataclass(frozen=True, eq=False)
class Everything(Node):
    """A lone `:` as an index."""


@dataclass(frozen=True, eq=False)
class Index(Node):
    base: Node
    subscripts: tuple[Node, ...]


@dataclass(frozen=True, eq=False)
class Named(Node):
    name: str
    value: Node


@dataclass(frozen=True, eq=False)
class Call(Node):
    function: str
    arguments: tuple[Node, ...]


@dataclass(frozen=True, eq=False)
class Listing(Node):
    items: tuple[Node, ...]


@dataclass(frozen=True, eq=False)
class Condition(Node):
    """What a branch of `if` runs over, as a loop: one value if the test comes out as `wanted`, and otherwise none."""

    test: Node
    wanted: bool


@dataclass(frozen=True, eq=False)
class Clause(Node):
    """`for variable in over`. A branch of `if` has an empty name."""

    variable: str
    over: Node


@dataclass(frozen=True, eq=False)
class Comprehension(Node):
    element: Node
    clause: Clause
    bracketed: bool = False  # Otherwise it is the sole argument of a call.


@dataclass(frozen=True, eq=False)
class Statement(Node):
    """`name[subscripts] operator right`, where the operator is `~`, `=` or `+=`."""

    name: str
    subscripts: tuple[Node, ...]
    operator: str
    right: Node


@dataclass(frozen=True, eq=False)
class Loop(Node):
    clause: Clause
    body: tuple[Statement | Loop, ...]


def names_in(node: Node) -> Iterator[str]:
    """The variables that an expression reads."""
    if isinstance(node, Name):
        yield node.name
    elif isinstance(node, Comprehension):
        yield from names_in(node.clause)
        yield from (name for name in names_in(node.element) if name != node.clause.variable)
    else:
        for child in node.children():
            yield from names_in(child)
