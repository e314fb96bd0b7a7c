"""`ar()`, `ma()` and `arma()`: residuals that depend on the earlier ones of their series."""

import re
from collections.abc import Callable, Sequence
from datetime import UTC, datetime

import numpy as np

from bayesd.arrays import Flags, Floats, Integers
from bayesd.errors import InputError, LimitError
from bayesd.formula.computing import categories, is_categorical, numbers
from bayesd.formula.frame import Frame, Raw
from bayesd.formula.groupings import combinations_in
from bayesd.formula.parsing import Arguments, spell, split
from bayesd.formula.priors import within
from bayesd.formula.program import ORDER, Program, Quantity
from bayesd.language.syntax import Call, Name, Node

MOST_LAGS = 50
MOST_SKIPPED = 10_000
EVEN = 0.01  # Steps this nearly equal are the same, as months are when written as rounded years.
ISO_DATE = re.compile(r"\d{4}-\d\d(-\d\d|$)")
SORTS_BY_TIME = re.compile(r"[^0]*(0000|0+[^0]*$)")
SIGNATURES = {"ar": "time gr p cov", "ma": "time gr q cov", "arma": "time gr p q cov"}

Likelihood = Callable[[str, str, str], str]  # From a row, a mean and a factor on sigma to a distribution.


class Series:
    def __init__(self, calls: Sequence[Call]) -> None:
        first, *others = calls
        self.arguments = arguments = Arguments(first, SIGNATURES[first.function], 0)
        if others:
            raise arguments.fault(f"cannot be combined with `{spell(others[0])}`. Use one `arma`.")
        self._time, grouping = arguments.get("time"), arguments.get("gr")
        self._grouping = tuple(split(grouping, ":")) if grouping else ()
        self._orders = {
            name: arguments.count(order, 1, 0, MOST_LAGS) * (name in first.function)
            for name, order in (("ar", "p"), ("ma", "q"))
        }
        self.stationary = arguments.flag("cov", False)
        if not 0 < max(self._orders.values()) <= (1 if self.stationary else MOST_LAGS):
            raise arguments.fault("needs an order of at least 1, and with `cov = TRUE` of at most 1.")

    def _times(self, frame: Frame) -> Floats:
        if self._time is None:
            return np.arange(frame.rows, dtype=np.float64)
        if (dates := _dates(self._time, frame)) is not None:
            return dates
        return _ranks(self._time, frame) if is_categorical(self._time, frame) else numbers(self._time, frame)

    def _is_measured(self, fitted: Frame) -> bool:
        """Whether times are numbers or dates, which place new rows among the fitted ones."""
        time = self._time
        return time is not None and (not is_categorical(time, fitted) or _dates(time, fitted) is not None)

    def _sorted(self, frame: Frame) -> tuple[Integers, Integers]:
        """The rows in the order of their series, and how many come before each in its own."""
        times, series = self._times(frame), combinations_in(self._grouping, frame)[1]
        order = np.lexsort((times, series))
        past = np.arange(frame.rows) - np.searchsorted(series[order], series[order])
        if (tied := (np.diff(times[order]) == 0) & (past[1:] > 0)).any():
            rows = " and ".join(map(str, frame.numbers[order[tied.argmax() :][:2]]))
            message = f"Rows {rows} have the same time in `{spell(self.arguments.call)}`. Name each series with `gr`."
            raise InputError(message, field="data")
        return order, past

    def history(self, fitted: Frame, new: Frame) -> Flags:
        """The fitted rows that come before all the new rows of their series."""
        if not self._is_measured(fitted):
            return np.zeros(fitted.rows, np.bool_)
        (groups, ours), (others, theirs) = (combinations_in(self._grouping, frame) for frame in (fitted, new))
        starts = np.full(len(others), np.inf)
        np.minimum.at(starts, theirs, self._times(new))
        by_group = dict(zip(others, starts, strict=True))
        return np.asarray(self._times(fitted) < np.array([by_group.get(group, -np.inf) for group in groups])[ours])

    def _steps(self, frame: Frame) -> tuple[Integers, Floats]:
        """The rows that follow another in their series, and how long after it."""
        order, past = self._sorted(frame)
        return order[past > 0], np.diff(self._times(frame)[order])[past[1:] > 0]

    def _spacing(self, frame: Frame) -> float | None:
        """The time between rows, if it is always the same."""
        steps = self._steps(frame)[1]
        return float(steps.mean()) if steps.size and np.ptp(steps) <= EVEN * steps.min() else None

    def skipped(self, fitted: Frame, new: Frame) -> tuple[Integers, dict[str, Raw]]:
        """For each step of an evenly spaced series that the new rows jump over: the row after it, and its time."""
        time, nothing = self._time, (np.zeros(0, np.int64), dict[str, Raw]())
        if not isinstance(time, Name) or not self._is_measured(fitted) or (spacing := self._spacing(fitted)) is None:
            return nothing
        rows, steps = self._steps(new)
        counts = np.maximum(np.round(steps / spacing) - 1, 0)
        if counts.sum() > MOST_SKIPPED:
            raise LimitError(f"The new rows skip more than {MOST_SKIPPED:,} steps of `{time.name}`.", field="data")
        after = np.repeat(rows, counts.astype(np.int64))
        back = np.array([k for count in counts.tolist() for k in range(1, int(count) + 1)])
        times = self._times(new)[after] - spacing * back
        if is_categorical(time, fitted):
            times = np.array([datetime.fromtimestamp(moment, UTC).isoformat() for moment in times], object)
        return after, {time.name: times}

    def _note_gaps(self, program: Program) -> None:
        steps = self._steps(program.frame)[1]
        if self._time and steps.size and (gaps := int((steps > 1.5 * np.quantile(steps, 0.5, method="lower")).sum())):
            program.notes.append(
                f"`{spell(self._time)}` has {gaps:,} gap{'s' * (gaps > 1)}. As in brms, the rows to either side of a"
                " gap count as one step apart, which understates the autocorrelation."
            )

    def write(self, program: Program, response: str, mean: Quantity, likelihood: Likelihood) -> list[str]:
        self._note_gaps(program)
        self.row = program.data("row", lambda frame: self._sorted(frame)[0] + 1.0, ORDER)
        self.past = past = program.data("past", lambda frame: self._sorted(frame)[1] + 0.0, ORDER)
        t, i, error, shock, pull, ratio = map(program.local, ("t", "i", "error", "shock", "pull", "variance_ratio"))
        terms, names = [], {}
        for kind, earlier in (("ar", error), ("ma", shock)):
            name = names[kind] = program.claim(kind) if self._orders[kind] else ""
            for k in range(1, self._orders[kind] + 1):
                limits = (within(-1, 1), "uniform(-1, 1)") if self.stationary else (within(), "flat()")
                program.prior(f"{name}[{k}]", [f"{name}[{k}]", name], limits[1], limits[0])
                weight = f" / {ratio}[{t}-1]" * (self.stationary and kind == "ma")
                terms.append(f"where({past}[{t}] >= {k}, {name}[{k}] * {earlier}[{t}-{k}]{weight}, 0)")
        lines = [
            f"{i} = {self.row}[{t}]",
            f"{pull} = {' + '.join(terms)}",
            f"{error}[{t}] = {response}[{i}] - {mean.at(i)}",
            *([f"{shock}[{t}] = {error}[{t}] - {pull}"] if names["ma"] else []),
        ]
        if self.stationary:  # The innovations algorithm (Brockwell and Davis, 1991, section 5.3).
            ar, ma = (f"{name}[1]" if name else "0" for name in names.values())
            first = f"1 + ({ar} + {ma})^2 / (1 - {ar}^2)"
            later = f"1 + {ma}^2 * (1 - 1 / {ratio}[{t}-1])" if names["ma"] else "1"
            lines.append(f"{ratio}[{t}] = where({past}[{t}] == 0, {first}, {later})")
        widening = f" * sqrt({ratio}[{t}])" * self.stationary
        lines.append(f"{response}[{i}] ~ {likelihood(i, f'{mean.at(i)} + {pull}', widening)}")
        return [f"for {t} in 1:length({self.row}) {{", *(f"  {line}" for line in lines), "}"]


def _dates(time: Node, frame: Frame) -> Floats | None:
    """Seconds, if the time is text in the ISO form."""
    if not is_categorical(time, frame):
        return None
    factor = categories(time, frame)
    if factor.ordered or not all(map(ISO_DATE.match, factor.levels)):
        return None
    try:
        moments = [datetime.fromisoformat(level + "-01" * (len(level) == 7)) for level in factor.levels]
    except ValueError as error:
        raise InputError(f"`{spell(time)}` holds a date that is not valid: {error}.", field="data") from None
    return np.array([moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() for moment in moments])[factor.codes]


def _ranks(time: Node, frame: Frame) -> Floats:
    """Of declared levels, or of text that sorts by time: one pattern, with a single number or else the year first."""
    factor = categories(time, frame)
    patterns = {re.sub(r"\d", "0", level) for level in factor.levels}
    if not (factor.ordered or (len(patterns) == 1 and SORTS_BY_TIME.match(patterns.pop()))):
        raise InputError(
            f"`{spell(time)}` is text such as `{factor.levels[-1]}`, whose alphabetical order need not be that of time."
            " Give numbers, dates such as 2024-01-31, or its `levels` in order.",
            field="data",
        )
    return factor.codes.astype(np.float64)
