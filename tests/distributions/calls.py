"""Calls of distributions as plain data, and the ways the tests evaluate them."""

import numpy as np

from bayesd.distributions import build
from bayesd.distributions.requirements import all_hold
from bayesd.ir.evaluate import Frame, Instances
from bayesd.ir.expr import Array, data, lift
from bayesd.ir.tensor import Tensor, scalar, whole_array


class Call:
    """`Call("normal", 0, var=2)`. An argument is a number, a nested list, a tensor or another call."""

    def __init__(self, name, *positional, **named):
        self.name, self.positional, self.named = name, positional, named

    def family(self):
        def argument(value):
            return value.family() if isinstance(value, Call) else tensor(value)

        return build(self.name, list(map(argument, self.positional)), {k: argument(v) for k, v in self.named.items()})

    def instance(self, event_shape=()):
        return self.family().over(tuple(map(lift, event_shape)))()

    def code(self, write=lambda value: str(np.asarray(value).tolist())):
        """In the model language, with `write` giving the text of each numeric argument."""

        def argument(value):
            return value.code(write) if isinstance(value, Call) else write(value)

        parts = [*map(argument, self.positional), *(f"{key}={argument(value)}" for key, value in self.named.items())]
        return f"{self.name}({', '.join(parts)})"

    def walk(self):
        yield self
        for value in (*self.positional, *self.named.values()):
            if isinstance(value, Call):
                yield from value.walk()


def tensor(value):
    if isinstance(value, Tensor):
        return value
    return whole_array(data("given", value)) if np.ndim(value) else scalar(value)


def evaluate(make, points):
    """`make(x)` at each point, where x is a tensor that is not known in advance. Points run along the first axis."""
    points = np.asarray(points, dtype=float)
    unknown = Array("x", points.shape[1:])
    frame = Frame({unknown: np.moveaxis(points, 0, -1)}, len(points))
    return Instances(frame).value(make(whole_array(unknown)))


def log_density(distribution, points):
    """As a model sees it: -inf outside the support."""
    inside = evaluate(lambda x: all_hold(distribution.contains(x)), points)
    return np.where(inside, evaluate(distribution.log_density, points), -np.inf)


def draw(distribution, count, seed=1):
    return distribution.draw(np.random.default_rng(seed), Instances(Frame(draws=count)))


def broken(requirements):
    """The first requirement on constants that does not hold, as its text and the value of its subject."""
    frame = Frame()
    for requirement in requirements:
        if not np.all(frame(requirement.holds)):
            return requirement.text, float(np.ravel(frame(requirement.subject))[0])
    return None
