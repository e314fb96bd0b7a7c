"""A program -> the same program in a loop over items, with a leading axis on each variable that differs among them."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from bayesd.errors import Place
from bayesd.language import syntax

Body = Sequence[syntax.Statement | syntax.Loop]

START = Place(1, 1)
ITEM = syntax.Name(START, "`item")  # No program can spell this name.


def over_items(body: Body, count: int, per_item: Collection[str]) -> Body:
    """`per_item` has every variable that the program defines, and the data that vary."""
    span = syntax.Span(START, syntax.Number(START, 1.0), syntax.Number(START, float(count)))
    return [syntax.Loop(START, syntax.Clause(START, ITEM.name, span), _statements(body, frozenset(per_item)))]


def _statements(body: Body, names: frozenset[str]) -> tuple[syntax.Statement | syntax.Loop, ...]:
    return tuple(_loop(item, names) if isinstance(item, syntax.Loop) else _statement(item, names) for item in body)


def _statement(statement: syntax.Statement, names: frozenset[str]) -> syntax.Statement:
    changed = statement.map(lambda node: _indexed(node, names))
    return replace(changed, subscripts=(ITEM, *changed.subscripts)) if statement.name in names else changed


def _loop(loop: syntax.Loop, names: frozenset[str]) -> syntax.Loop:
    local = {item.name for item in loop.body if isinstance(item, syntax.Statement) and not item.subscripts}
    clause = loop.clause.map(lambda node: _indexed(node, names))
    return replace(loop, clause=clause, body=_statements(loop.body, names - local - {clause.variable}))


def _indexed(node: syntax.Node, names: frozenset[str]) -> syntax.Node:
    match node:
        case syntax.Name(name=name) if name in names:
            return syntax.Index(node.place, node, (ITEM,))
        case syntax.Index(base=syntax.Name(name=name), subscripts=subscripts) if name in names:
            return replace(node, subscripts=(ITEM, *(_indexed(subscript, names) for subscript in subscripts)))
        case syntax.Comprehension(element=element, clause=clause):
            inner = _indexed(element, names - {clause.variable})
            return replace(node, element=inner, clause=clause.map(lambda over: _indexed(over, names)))
    return node.map(lambda child: _indexed(child, names))
