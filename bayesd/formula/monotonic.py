"""`mo()`: an effect that moves one way through ordered levels (Bürkner and Charpentier, 2020)."""

from collections.abc import Callable, Sequence

import numpy as np

from bayesd.arrays import Floats
from bayesd.formula.computing import categories, is_categorical, numbers
from bayesd.formula.design import coded, factor, interactions
from bayesd.formula.frame import Frame
from bayesd.formula.parsing import Arguments, brms_name, identity, spell
from bayesd.formula.priors import of_simplex
from bayesd.formula.program import Program, joined, written
from bayesd.formula.terms import Term, is_call
from bayesd.language.syntax import Call

MOST_STEPS = 100


def _levels(call: Call, frame: Frame) -> tuple[int, Callable[[Frame], Floats]]:
    """The number of steps, and each row's level, counted from 1."""
    arguments = Arguments(call, "x")
    x = arguments["x"]
    if is_categorical(x, frame):
        if not categories(x, frame).ordered:
            raise arguments.fault(f"needs the order of `{spell(x)}`. Give it in `levels`.")
        steps, lowest = len(factor(x, frame).levels) - 1, None
    else:
        steps, lowest = int(min(np.ptp(numbers(x, frame)), MOST_STEPS + 1)), numbers(x, frame).min()

    def level(rows: Frame) -> Floats:
        if lowest is None:
            return factor(x, rows).codes.astype(np.float64) + 1
        values = numbers(x, rows)
        rows.insist(values == np.floor(values), spell(x), "must be a whole number for `mo`", values)
        if not rows.is_fitted:
            rows.insist(
                (values >= lowest) & (values <= lowest + steps), spell(x), "must lie in its fitted range", values
            )
        return np.asarray(values - lowest + 1)

    level(frame)
    if not 1 <= steps <= MOST_STEPS:
        raise arguments.fault(f"needs from 2 to {MOST_STEPS + 1} levels.")
    return steps, level


def write_monotonic(term: Term, model: Sequence[Term], parameter: str, program: Program) -> list[str]:
    """What the term adds to its predictor. Each coefficient has its own simplex for each `mo` in it."""
    frame, present = program.frame, [set(map(identity, other)) for other in model]
    calls = [node for node in term if isinstance(node, Call) and is_call(node, "mo")]
    others = [node for node in term if node not in calls]
    coding = [coded(node, frame, set(map(identity, term)) - {identity(node)} not in present) for node in others]
    parts = []
    for column in interactions(coding):
        own = joined(parameter, ":".join(filter(None, [*(brms_name(spell(call)) for call in calls), column.name])))
        factors = [program.scalar(f"bsp_{own}", [f"b_{own}", joined("b", parameter), "b"], "flat()")]
        for k, call in enumerate(calls, 1):
            (steps, recipe), name = _levels(call, frame), f"simo_{own}{k}"
            level = program.data(f"level_{brms_name(spell(call.arguments[0]))}", recipe, key=identity(call))
            if steps == 1:
                factors.append(f"({level} - 1)")
                continue
            simplex = written(name := program.claim(name))
            keys = [name, f"simo_{own}", joined("simo", parameter), "simo"]
            program.prior(simplex, keys, f"dirichlet(rep(1, {steps}))", of_simplex(steps))
            climb = program.local(f"climb_{own}{k}", key=name)
            program.effects.append(f"{climb} = {steps} * concat(0, cumsum({simplex}))")
            factors.append(f"{climb}[{level}]")
        parts.append(" * ".join(factors + ([program.column(column)] if others else [])))
    return parts
