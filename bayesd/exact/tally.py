"""Running the data through the terms of a density, to leave its sufficient statistics."""

import math

import numpy as np

from bayesd.arrays import Floats, Integers
from bayesd.exact.gaussian import Design
from bayesd.exact.solution import NotExact, listed
from bayesd.exact.terms import Affine, Span, Term, Terms
from bayesd.ir.evaluate import Frame
from bayesd.ir.expr import Expr, extent

MOST_VALUES = 20_000_000  # In the rows of one term, and in all the squares together.
UNSCALED = -1


class Tally:
    """The log density is `constant`, less half the scaled squares of the design's rows, plus for each unknown x

    of_log * log(x) + of_rest * log(1 - x) - rate * x^power.
    """

    def __init__(self, terms: Terms, count: int) -> None:
        self._frames: dict[Span, Frame] = {}
        self.of_log, self.of_rest, self.rate = np.zeros((3, count))
        self.constant = sum(float(self._frame(span).column(value).sum()) for span, value in terms.constants.items())
        for term in terms.logs:
            self._add_log(term)
        for term in terms.scales:
            np.add.at(self.rate, self._scales(term), -self._frame(term.span).column(term.weight))
        self._rows = self._values = 0
        squares = [self._square(term) for term in terms.squares]
        self.design = Design(*map(np.concatenate, zip(*(s[0] for s in squares), strict=True))) if squares else None
        self.scale_of_row = np.concatenate([np.zeros(0, np.int64), *(scales for _, scales in squares)])

    def _frame(self, span: Span) -> Frame:
        if span not in self._frames:
            _check_size(math.prod(map(extent, span.loops)))
            self._frames[span] = Frame().instances(*span)
        return self._frames[span]

    def _scales(self, term: Term) -> Integers:
        if term.scale is None:
            return np.full(self._frame(term.span).shape[0], UNSCALED)
        return self._elements(term, term.scale)

    def _elements(self, term: Term, element: Expr) -> Integers:
        numbers: Integers = _numbers(self._frame(term.span), element)[0]
        if (numbers < 0).any():
            raise NotExact(f"`{element.payload.name}` is read where it is not defined", term.place)
        return numbers

    def _affine(self, term: Term) -> tuple[Floats, Integers, Floats]:
        """The offset (rows,), and the unknowns with their coefficients (entries, rows)."""
        assert isinstance(term.inner, Affine)
        frame, numbers, coefficients = self._frame(term.span), [], []
        _check_size(frame.shape[0] * sum(math.prod(map(extent, entry.loops)) for entry in term.inner.entries))
        for element, coefficient, loops in term.inner.entries:
            inner = frame.across(loops)
            numbers.append(_numbers(inner, element))
            coefficients.append(inner.column(coefficient).reshape(numbers[-1].shape))
        found = frame.column(term.inner.offset), np.concatenate(numbers), np.concatenate(coefficients)
        if found[2][found[1] < 0].any():
            raise NotExact("a parameter is read where it is not defined", term.place)
        return found

    def _add_log(self, term: Term) -> None:
        """Each row must be the log of c, of c x or of c (1 - x), for some positive c."""
        assert term.inner is not None
        weight = self._frame(term.span).column(term.weight)
        shift, (first, *others) = term.inner.offset, term.inner.entries
        if not others and not first.loops and (shift.number, first.coefficient.number) in ((0, 1), (1, -1)):
            np.add.at(self.of_rest if shift.number else self.of_log, self._elements(term, first.element), weight)
            return
        offset, numbers, coefficients = self._affine(term)
        present = coefficients != 0
        slope, number = coefficients.sum(axis=0), (numbers * present).sum(axis=0)
        plain, rest = (offset == 0) & (slope > 0), (offset > 0) & (offset == -slope)
        if (present.sum(axis=0) > 1).any() or not (plain | rest | (slope == 0)).all():
            names = listed([entry.element.payload for entry in term.inner.entries])
            raise NotExact(f"the density is not of a conjugate form in {names}", term.place)
        np.add.at(self.of_log, number[plain], weight[plain])
        np.add.at(self.of_rest, number[rest], weight[rest])
        self.constant += float(weight @ np.log(np.where(plain, slope, offset)))

    def _square(self, term: Term) -> tuple[Design, Integers]:
        root = np.sqrt(-2 * self._frame(term.span).column(term.weight))
        offset, numbers, coefficients = self._affine(term)
        self._values += coefficients.size
        _check_size(self._values)
        coefficients *= root
        present, first = coefficients != 0, self._rows
        self._rows += root.size
        rows = np.broadcast_to(np.arange(first, self._rows), present.shape)[present]
        return Design(rows, numbers[present], coefficients[present], root * offset), self._scales(term)


def _numbers(frame: Frame, element: Expr) -> Integers:
    """Which unknown a load is, (any inner loops flattened, rows)."""
    unknown = element.payload
    found = unknown.numbers.reshape(unknown.shape)[frame.positions(element.args, unknown.shape)]
    return np.broadcast_to(found, frame.shape).reshape(math.prod(frame.shape[:-2]), frame.shape[-2])


def _check_size(values: int) -> None:
    if values > MOST_VALUES:
        raise NotExact(f"its density has more than {MOST_VALUES:,} terms")
