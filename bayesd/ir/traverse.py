"""Walking and rebuilding expressions, without recursion."""

from collections.abc import Callable, Iterable, Iterator, Mapping

from bayesd import limits
from bayesd.errors import LimitError
from bayesd.ir.expr import BINDERS, FALSE, TRUE, Expr, apply, load, node
from bayesd.ir.primitives import PRIMITIVES

Children = Callable[[Expr], Iterable[Expr]]


def _arguments(expr: Expr) -> Iterable[Expr]:
    return expr.args


def postorder(roots: Iterable[Expr], children: Children = _arguments) -> list[Expr]:
    """Each node once, after all its children."""
    order: list[Expr] = []
    seen: set[Expr] = set()
    stack: list[tuple[Expr | None, Iterator[Expr]]] = [(None, iter(roots))]
    while stack:
        parent, pending = stack[-1]
        for child in pending:
            if child not in seen:
                seen.add(child)
                stack.append((child, iter(children(child))))
                break
        else:
            stack.pop()
            if parent is not None:
                order.append(parent)
    _check_size(len(order))
    return order


def _check_size(nodes: int) -> None:
    if nodes > limits.EXPRESSION_NODES:
        raise LimitError(f"An expression grows past the limit of {limits.EXPRESSION_NODES:,} operations written out.")


def rebuild(expr: Expr, args: tuple[Expr, ...]) -> Expr:
    """The same operation on other arguments."""
    if args == expr.args:
        return expr
    if expr.op in PRIMITIVES:
        return apply(expr.op, *args)
    return load(expr.payload, *args) if expr.op == "load" else node(expr.op, args, expr.payload)


def transform(root: Expr, rule: Callable[[Expr], Expr], affected: Callable[[Expr], object] = lambda _: True) -> Expr:
    """Apply `rule` from the leaves up. Nodes that are not `affected` stay as they are, with all below them."""
    done: dict[Expr, Expr] = {}
    for expr in postorder([root] if affected(root) else [], lambda parent: filter(affected, parent.args)):
        done[expr] = rule(rebuild(expr, tuple(done.get(arg, arg) for arg in expr.args)))
    return done.get(root, root)


def replace(root: Expr, replacements: Mapping[Expr, Expr]) -> Expr:
    """Swap whole subexpressions, outermost first."""
    done = dict(replacements)
    for expr in postorder([root], lambda parent: () if parent in replacements else parent.args):
        if expr not in done:
            done[expr] = rebuild(expr, tuple(done[arg] for arg in expr.args))
    return done[root]


def substitute(root: Expr, values: Mapping[Expr, Expr]) -> Expr:
    """Give values to loop variables, all at once. A value may hold the variable that it replaces."""
    by_identity = {variable.payload: value for variable, value in values.items()}
    if root.free.isdisjoint(by_identity):
        return root
    done: dict[Expr, Expr] = {}
    for expr in postorder([root], lambda parent: [arg for arg in parent.args if not arg.free.isdisjoint(by_identity)]):
        if expr.op == "index" and expr.payload in by_identity:
            done[expr] = by_identity[expr.payload]
        else:
            done[expr] = rebuild(expr, tuple(done.get(arg, arg) for arg in expr.args))
    return done[root]


def free_variables(*roots: Expr) -> tuple[Expr, ...]:
    """The loop variables that expressions depend on, each after those that its count depends on."""
    wanted = frozenset[int]().union(*(root.free for root in roots))
    nodes = postorder(roots, lambda parent: [arg for arg in parent.args if not arg.free.isdisjoint(wanted)])
    return tuple({expr.payload: expr for expr in nodes if expr.op == "index" and expr.payload in wanted}.values())


def occurrences(
    roots: Iterable[Expr], wanted: Callable[[Expr], bool], loops: tuple[Expr, ...] = (), when: Expr = TRUE
) -> Iterator[tuple[Expr, tuple[Expr, ...], Expr]]:
    """Each wanted node, with the loops around it and the known condition under which its value matters."""
    roots = list(roots)
    leads_to_one: set[Expr] = set()
    for expr in postorder(roots):
        if wanted(expr) or not leads_to_one.isdisjoint(expr.args):
            leads_to_one.add(expr)
    seen: set[tuple[Expr, tuple[Expr, ...], Expr]] = set()
    stack = [(root, loops, when) for root in reversed(roots)]
    while stack:
        expr, loops, when = visit = stack.pop()
        if expr not in leads_to_one or when is FALSE or visit in seen:
            continue
        seen.add(visit)
        _check_size(len(seen))
        if wanted(expr):
            yield visit
        if expr.op == "where" and expr.args[0].known:
            test, yes, no = expr.args
            stack += [(no, loops, when & ~test), (yes, loops, when & test), (test, loops, when)]
        elif expr.op in ("and", "or") and expr.args[0].known:
            first, second = expr.args
            stack += [(second, loops, when & (first if expr.op == "and" else ~first)), (first, loops, when)]
        elif expr.op in BINDERS:
            stack.append((expr.args[0], loops + expr.args[1:], when))
        elif expr.op != "index":
            stack += [(arg, loops, when) for arg in reversed(expr.args)]
