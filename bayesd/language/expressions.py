"""Syntax of expressions -> tensors."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial, reduce
from typing import Any

import numpy as np

from bayesd import distributions, limits
from bayesd.distributions import Family
from bayesd.errors import InputError, LimitError, Place, suggestion
from bayesd.ir import functions as f
from bayesd.ir.evaluate import Frame, tabulate
from bayesd.ir.expr import EXACT, Array, Expr, data, index
from bayesd.ir.tensor import Labels, Tensor, describe, elementwise, identity, matmul, scalar, whole_array
from bayesd.ir.traverse import free_variables, substitute
from bayesd.language import builtins, syntax
from bayesd.language.checks import Checker, Loops
from bayesd.language.data import read_variable
from bayesd.language.densities import DENSITIES, density_function
from bayesd.language.indexing import Indexer, Subscript
from bayesd.language.ordering import ORDERING
from bayesd.language.scope import Scope
from bayesd.language.variables import Levels, Texts, Variable

SPECIAL = ("where", "levels", "rep", "identity", "concat")
FUNCTIONS = {*SPECIAL, *DENSITIES, *ORDERING, *builtins.ARRAYS, *builtins.REDUCTIONS, *builtins.SHAPES}


@contextmanager
def at_place(place: Place | None) -> Iterator[None]:
    """Errors that do not yet say where they are get this place."""
    try:
        yield
    except InputError as error:
        error.place = error.place or place
        raise


class Translator:
    """Holds a model's variables, and translates expressions over them."""

    def __init__(self, given: Mapping[str, Any], texts: Texts | None = None) -> None:
        self.given = given
        self.texts = texts or Texts()
        self.variables: dict[str, Variable] = {}
        self.by_array: dict[Array, Variable] = {}
        self.check = Checker(self.by_array)
        self.indexer = Indexer(self.texts, self.by_array)
        self.translated: dict[syntax.Node, tuple[Tensor, Scope]] = {}  # New data look up fitted values here.
        self._locals: dict[syntax.Statement, Tensor | None] = {}

    def declare(self, variable: Variable) -> None:
        if variable.name in self.variables:
            self._locals.clear()  # They may read what the name meant before.
        self.variables[variable.name] = self.by_array[variable.array] = variable

    def variable(self, name: str) -> Variable:
        if name not in self.variables:
            self.declare(read_variable(name, self.given[name], self.texts))
        return self.variables[name]

    def loops(self, scope: Scope) -> Loops:
        return (*self.loops(scope.outer), self._enter(scope)[0]) if scope.outer else ()

    def _enter(self, scope: Scope) -> tuple[Expr, Tensor]:
        assert scope.clause and scope.outer
        if scope.entered is None:
            with at_place(scope.clause.place):
                values = self.value(scope.clause.over, scope.outer)
                if values.rank != 1 or not values.general()[0].known:
                    raise InputError("A loop runs over a range such as `1:T`, or over data such as `levels(group)`.")
            variable = index(values.shape[0])
            value = values.part(variable)
            scope.entered = variable, Levels.of(value, values.domain) if isinstance(values, Levels) else value
        return scope.entered

    def value(self, node: syntax.Node, scope: Scope) -> Tensor:
        with at_place(node.place):
            tensor = self._translate(node, scope)
            if not tensor.rank:
                tensor.at()  # Made now, a long chain of scalars needs no deep recursion later.
            self.translated[node] = tensor, scope
            return tensor

    def number(self, node: syntax.Node, scope: Scope) -> Tensor:
        tensor = self.value(node, scope)
        if tensor.text:
            raise InputError(
                f"{_subject(node)} is text where a number is needed. Text can index a labelled variable"
                ' (`a[group]`) or be compared (`arm == "drug"`).',
                node.place,
            )
        return tensor

    def _translate(self, node: syntax.Node, scope: Scope) -> Tensor:
        match node:
            case syntax.Number(value=value):
                return scalar(value)
            case syntax.Text(value=text):
                return scalar(self.texts.code(text), text=True)
            case syntax.Name(name=name):
                return self._name(name, scope)
            case syntax.Unary(operator=sign, operand=operand):
                return self.number(operand, scope).map(builtins.SIGNS[sign])
            case syntax.Chain():
                return self._chain(node, scope)
            case syntax.Span(first=first, last=last):
                start = self.whole(first, scope)
                return Tensor([f.maximum(self.whole(last, scope) - start + 1, 0)], lambda k: start + k)
            case syntax.Condition():
                return Tensor([self._holds(node, scope)], lambda k: k)
            case syntax.Index(base=base, subscripts=subscripts):
                chosen = self.subscripts(subscripts, scope)
                return self.indexer.select(self.value(base, scope), chosen, _subject(base), node.place)
            case syntax.Listing(items=items):
                return builtins.stack([self.value(item, scope) for item in items])
            case syntax.Comprehension():
                return self._comprehension(node, scope)
            case syntax.Call():
                return self._call(node, scope)
            case syntax.Computed(make=make):
                made: Tensor = make(self, scope)
                return made
        raise InputError("Only a distribution takes named arguments.")

    def _holds(self, node: syntax.Condition, scope: Scope) -> Expr:
        test = self.number(node.test, scope)
        if test.rank or not test.at().known:
            raise InputError(
                "`if` takes one condition that the data decide. For any other, write `where(condition, a, b)`."
            )
        self.check.reads([test.at()], self.loops(scope))
        return (f.unequal if node.wanted else f.equal)(test.at(), 0)

    def subscripts(self, nodes: Sequence[syntax.Node], scope: Scope) -> list[Subscript]:
        values = [None if isinstance(node, syntax.Everything) else self.value(node, scope) for node in nodes]
        return [
            Subscript(
                value, isinstance(node, syntax.Span) or (isinstance(value, Levels) and value.rank == 1), _is_test(node)
            )
            for node, value in zip(nodes, values, strict=True)
        ]

    def whole(self, node: syntax.Node, scope: Scope) -> Expr:
        """A size or the end of a range."""
        tensor, loops = self.number(node, scope), self.loops(scope)
        with at_place(node.place):
            if tensor.rank or not tensor.at().known:
                what = describe(tensor.shape) if tensor.rank else "something that depends on a parameter"
                raise InputError(f"A size or the end of a range must be one number known from the data, not {what}.")
            value = tensor.at()
            self.check.reads([value], loops)
            if value.whole:
                return value
            variables = free_variables(value)
            taken = Frame().instances(variables).column(value)
            if not (taken == np.floor(taken)).all():
                raise InputError(f"{_subject(node)} must be a whole number to serve as a size or the end of a range.")
            if not (np.abs(taken) < EXACT).all():
                raise LimitError(f"{_subject(node)} is past the limit of {limits.ELEMENTS:,} elements.")
            return data("size", np.floor(np.nan_to_num(tabulate(value, variables), posinf=0, neginf=0)))[variables]

    def _name(self, name: str, scope: Scope) -> Tensor:
        owner = scope.owner(name)
        if owner is None:
            if name not in self.variables and name not in self.given:
                raise InputError(self.unknown(name))
            return self.variable(name).tensor()
        if name not in owner.locals:
            return self._enter(owner)[1]
        local = owner.locals[name]
        if local not in self._locals:
            self._locals[local] = None
            self._locals[local] = self.value(local.right, owner)
        tensor = self._locals[local]
        if tensor is None:
            raise InputError(
                f"`{name}` is defined in terms of itself. A plain name in a loop starts afresh in each iteration: for"
                f" a recurrence, index it, as in `{name}[t] = {name}[t-1] + ...`."
            )
        return tensor

    def unknown(self, name: str, defined: Sequence[str] = ()) -> str:
        hint = (
            " The constant is `pi()`." if name == "pi" else suggestion(name, [*self.given, *self.variables, *defined])
        )
        return f"`{name}` is not in the data and no statement defines it.{hint or f' Give it a prior: `{name} ~ ...`.'}"

    def _chain(self, node: syntax.Chain, scope: Scope) -> Tensor:
        if node.operators[0] in ("==", "!="):
            left, right = (self.value(operand, scope) for operand in node.operands)
            if left.text != right.text:
                raise InputError("This compares text with a number, and they are never equal.")
            return elementwise(builtins.OPERATORS[node.operators[0]], left, right)
        first, *rest = (self.number(operand, scope) for operand in node.operands)
        if node.operators[0] in "+-":
            return elementwise(partial(_signed_sum, ("+", *node.operators)), first, *rest)
        if "@" not in node.operators:
            return elementwise(partial(_fold_left, [builtins.OPERATORS[sign] for sign in node.operators]), first, *rest)
        for sign, operand in zip(node.operators, rest, strict=True):
            first = matmul(first, operand) if sign == "@" else elementwise(builtins.OPERATORS[sign], first, operand)
        return first

    def _comprehension(self, node: syntax.Comprehension, scope: Scope) -> Tensor:
        inner = Scope(scope, node.clause)
        (variable, value), item = self._enter(inner), self.value(node.element, inner)
        if any(variable.payload in size.free for size in item.shape):
            raise InputError(f"The items of a list need one shape, and these vary with `{node.clause.variable}`.")
        labels = value.domain if isinstance(value, Levels) else None
        return Tensor(
            (variable.args[0], *item.shape),
            lambda k, *rest: substitute(item.at(*rest), {variable: k}),
            (labels, *item.labels),
            item.text,
        )

    def _call(self, node: syntax.Call, scope: Scope) -> Tensor:
        name, arguments = node.function, node.arguments
        if name in builtins.REDUCTIONS and (len(arguments) == 1 or name not in builtins.ARRAYS):
            (argument,) = _arguments(node, 1)
            return _reduce(builtins.REDUCTIONS[name], argument, self.number(argument, scope))
        if name in builtins.ARRAYS:
            count, function = builtins.ARRAYS[name]
            return function(*(self.number(argument, scope) for argument in _arguments(node, count)))
        if name in ORDERING:
            count, function = ORDERING[name]
            operands = [self.number(argument, scope) for argument in _arguments(node, count)]
            for body, variables in (operand.general() for operand in operands):
                if body.known and body.free <= {variable.payload for variable in variables}:
                    self.check.reads([body], variables)  # The result will no longer read them.
            return function(*operands)
        if name in builtins.SHAPES:
            return scalar(builtins.SHAPES[name](self.value(_arguments(node, 1)[0], scope)))
        if name in DENSITIES:
            x, distribution = _arguments(node, 2)
            return density_function(name, self.number(x, scope), self.family(distribution, scope))
        if name == "where":
            test, *branches = _arguments(node, 3)
            yes, no = (self.value(branch, scope) for branch in branches)
            if yes.text != no.text:
                raise InputError("The two branches of `where` must both be numbers or both be text.")
            chosen = elementwise(f.where, self.number(test, scope), yes, no)
            return Tensor(chosen.shape, chosen.at, chosen.labels, yes.text)
        if name == "levels":
            return self._levels(self.value(_arguments(node, 1)[0], scope))
        if name == "rep":
            x, *sizes = _arguments(node, 2, 3)
            return builtins.repeat(self.value(x, scope), [f.maximum(self.whole(size, scope), 0) for size in sizes])
        if name == "identity":
            return identity(f.maximum(self.whole(_arguments(node, 1)[0], scope), 0))
        if name == "concat" and arguments:
            return builtins.concat(*(self.number(argument, scope) for argument in arguments))
        if name in distributions.NAMES:
            raise InputError(f"`{name}` is a distribution. It stands after `~`, or in `log_density(x, {name}(...))`.")
        raise InputError(f"There is no function `{name}`.{suggestion(name, FUNCTIONS)}")

    def _levels(self, source: Tensor) -> Tensor:
        body, variables = source.general()
        if not body.known or not body.free <= {variable.payload for variable in variables}:
            raise InputError("`levels` takes data that are the same in every iteration of a loop.")
        self.check.reads([body], variables)
        codes = np.unique(tabulate(body, variables)).tolist()
        if not all(abs(code) < EXACT for code in codes):
            raise InputError(
                "These labels are too large to tell apart as numbers, or are not finite. Send them as text."
            )
        return self.labelled(map(self.texts.text, codes) if source.text else codes, source.text)

    def labelled(self, distinct: Iterable[Any], text: bool) -> Levels:
        """The levels that hold these labels."""
        labels: Labels = tuple(sorted(distinct))
        codes = [self.texts.code(str(label)) for label in labels] if text else labels
        return Levels.of(whole_array(data("levels", codes), [labels], text), labels)

    def family(self, node: syntax.Node, scope: Scope) -> Family:
        if not isinstance(node, syntax.Call) or node.function not in distributions.NAMES:
            raise InputError(_not_a_distribution(node), node.place)
        positional: list[Tensor | Family] = []
        named: dict[str, Tensor | Family] = {}
        for argument in node.arguments:
            inner = argument.value if isinstance(argument, syntax.Named) else argument
            called = inner.function if isinstance(inner, syntax.Call) else None
            nested = called in distributions.NAMES or (
                called and called not in FUNCTIONS and node.function in COMBINATORS
            )
            value = self.family(inner, scope) if nested else self.number(inner, scope)
            if not isinstance(argument, syntax.Named):
                if named:
                    raise InputError("Arguments without names come before those with names.", argument.place)
                positional.append(value)
            elif named.setdefault(argument.name, value) is not value:
                raise InputError(f"`{argument.name}` is given twice.", argument.place)
        with at_place(node.place):
            return distributions.build(node.function, positional, named)


COMBINATORS = ("truncated", "censored", "ordered", "mixture", "zero_inflated", "hurdle", "weighted")


def _not_a_distribution(node: syntax.Node) -> str:
    if isinstance(node, syntax.Name) and node.name in distributions.NAMES:
        return f"A distribution needs its brackets: `{node.name}(...)`."
    if not isinstance(node, syntax.Call) or node.function in FUNCTIONS:
        return "A distribution such as `normal(0, 1)` is needed here. To define a quantity, use `=`."
    stem, _, link = node.function.rpartition("_")
    if stem in distributions.NAMES and link in ("logit", "log"):
        inverse = "exp" if link == "log" else "softmax" if stem == "categorical" else "inv_logit"
        return f"There is no distribution `{node.function}`. Write `{stem}({inverse}(...))`, which is as stable."
    return f"There is no distribution `{node.function}`.{suggestion(node.function, distributions.NAMES)}"


def _is_test(node: syntax.Node) -> bool:
    if isinstance(node, syntax.Chain):
        return node.operators[0] in ("<", "<=", ">", ">=", "==", "!=", "and", "or")
    return isinstance(node, syntax.Unary) and node.operator == "not"


def _subject(node: syntax.Node) -> str:
    while isinstance(node, syntax.Index):
        node = node.base
    return f"`{node.name}`" if isinstance(node, syntax.Name) else "This value"


def _arguments(node: syntax.Call, *counts: int) -> tuple[syntax.Node, ...]:
    if len(node.arguments) not in counts:
        raise InputError(
            f"`{node.function}` takes {' or '.join(map(str, counts))} argument(s), not {len(node.arguments)}."
        )
    return node.arguments


def _signed_sum(signs: Sequence[str], *terms: Expr) -> Expr:
    signed = [term if sign == "+" else -term for sign, term in zip(signs, terms, strict=True)]
    return sum(signed[1:], signed[0]) if len(signed) <= 16 else f.add_all(signed)


def _fold_left(steps: Sequence[Callable[[Expr, Expr], Expr]], first: Expr, *rest: Expr) -> Expr:
    return reduce(lambda left, step: step[0](left, step[1]), zip(steps, rest, strict=True), first)


def _reduce(reduction: builtins.Reduction, argument: syntax.Node, values: Tensor) -> Tensor:
    """`sum(x[k] for k in ...)` runs over k alone, so a sum of vectors is a vector. An array gives one number."""
    if isinstance(argument, syntax.Comprehension) and not argument.bracketed:
        count = values.shape[0]
        return Tensor(values.shape[1:], lambda *at: reduction(count, lambda k: values.at(k, *at)), values.labels[1:])
    return scalar(values.reduce(reduction))
