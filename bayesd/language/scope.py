"""What names mean at each point of a program."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from bayesd.errors import InputError, Place
from bayesd.ir.expr import Expr
from bayesd.ir.tensor import Tensor
from bayesd.language import syntax


@dataclass(eq=False)
class Scope:
    """The body of one loop or comprehension, or with no clause, the whole program."""

    outer: Scope | None = None
    clause: syntax.Clause | None = None
    locals: dict[str, syntax.Statement] = field(default_factory=dict)
    local_names: set[str] = field(default_factory=set)  # In the whole program.
    entered: tuple[Expr, Tensor] | None = None  # The loop variable, and the value that the user's name has.

    @property
    def loop_variable(self) -> str | None:
        """That of the innermost loop around it. A branch of `if` is none."""
        return (self.clause.variable or self.outer.loop_variable) if self.clause and self.outer else None

    def owner(self, name: str) -> Scope | None:
        """The scope in which a name is the loop's variable or a local."""
        if name in self.locals or (self.clause and self.clause.variable == name):
            return self
        return self.outer.owner(name) if self.outer else None

    def globals_in(self, nodes: Sequence[syntax.Node]) -> set[str]:
        """The variables that expressions here read, through locals and the loops' bounds too."""
        pending = [(node, self) for node in nodes]
        scope = self
        while scope.outer and scope.clause:
            pending.append((scope.clause, scope.outer))
            scope = scope.outer
        found, seen = set(), set()
        while pending:
            node, scope = pending.pop()
            for name in syntax.names_in(node):
                owner = scope.owner(name)
                if owner is None:
                    found.add(name)
                elif name in owner.locals and owner.locals[name] not in seen:
                    seen.add(owner.locals[name])
                    pending.append((owner.locals[name].right, owner))
        return found

    def find(self, name: str, node: syntax.Node) -> Place | None:
        """Where a name first stands in a statement, or else in the locals and loops around it."""
        pending = [node]
        scope: Scope | None = self
        while scope and scope.clause:
            pending[:0] = [scope.clause, *scope.locals.values()]
            scope = scope.outer
        while pending:
            node = pending.pop()
            if isinstance(node, syntax.Name) and node.name == name:
                return node.place
            pending += reversed(list(node.children()))
        return None


def scoped_statements(
    body: Sequence[syntax.Statement | syntax.Loop], scope: Scope
) -> Iterator[tuple[syntax.Statement, Scope]]:
    """Every statement but the definitions of locals, which go to their scopes."""
    for item in body:
        if isinstance(item, syntax.Loop):
            yield from scoped_statements(item.body, Scope(scope, item.clause, local_names=scope.local_names))
        elif scope.loop_variable is None or item.subscripts or item.operator == "+=":
            yield item, scope
        elif item.operator == "~":
            indexed = f"{item.name}[{scope.loop_variable}]"
            raise InputError(f"`{item.name}` would be drawn once in each iteration. Write `{indexed} ~`.", item.place)
        elif scope.owner(item.name) is scope:
            raise InputError(f"`{item.name}` is defined twice in this loop.", item.place)
        else:
            scope.locals[item.name] = item
            scope.local_names.add(item.name)
