"""Which names of a program depend on which, read from its text alone."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from bayesd.language import syntax
from bayesd.language.scope import Scope, scoped_statements

Body = Sequence[syntax.Statement | syntax.Loop]


class Outline:
    def __init__(self, body: Body) -> None:
        self.body = body
        self.statements = list(scoped_statements(body, Scope()))
        self.needs: dict[str, set[str]] = {}
        for statement, scope in self.statements:
            self.needs.setdefault(statement.name, set()).update(scope.globals_in([statement]))
        self.read = set[str]().union(*self.needs.values())

    def upstream(self, names: Iterable[str]) -> set[str]:
        """These names and all that they depend on."""
        found = set(names)
        pending = list(found)
        while pending:
            pending += (new := self.needs.get(pending.pop(), set()) - found)
            found |= new
        return found

    def downstream(self, names: Iterable[str]) -> set[str]:
        """These names and all that depend on them."""
        found = set(names)
        while new := {name for name, needs in self.needs.items() if needs & found} - found:
            found |= new
        return found

    def keeping(self, wanted: Callable[[syntax.Statement], bool]) -> "Outline":
        """The program without the other statements. Locals stay, since they cost nothing unless they are read."""
        unwanted = {statement for statement, _ in self.statements if not wanted(statement)}

        def kept(body: Body) -> tuple[syntax.Statement | syntax.Loop, ...]:
            items = [item for item in body if item not in unwanted]
            return tuple(replace(i, body=kept(i.body)) if isinstance(i, syntax.Loop) else i for i in items)

        return Outline(kept(self.body))

    def needed_for(self, names: Iterable[str]) -> "Outline":
        needed = self.upstream(names)
        return self.keeping(lambda statement: statement.name in needed)

    def shaping(self) -> set[str]:
        """The names that loops and left sides depend on."""
        direct = [name for statement, scope in self.statements for name in scope.globals_in(statement.subscripts)]
        return self.keeping(lambda statement: statement.operator == "=").upstream(direct)
