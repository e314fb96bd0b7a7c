"""The left side of a formula: the response, checked against its family, and the additions to its distribution."""

from collections.abc import Callable, Hashable
from functools import partial

import numpy as np

from bayesd.arrays import Floats
from bayesd.errors import InputError, LimitError
from bayesd.formula.computing import categories, columns_in, is_categorical, numbers
from bayesd.formula.description import Description
from bayesd.formula.families import COUNTS, REAL, SCALING_LINKS, Outcomes
from bayesd.formula.frame import Frame
from bayesd.formula.parsing import Arguments, brms_name, spell
from bayesd.formula.program import ALWAYS, FIT, NOISE, WEIGHT, Program, Quantity
from bayesd.language.syntax import Name, Node
from bayesd.language.writing import write_number

MOST_CATEGORIES = 100
CENSORING = {"-1": -1, "left": -1, "0": 0, "none": 0, "FALSE": 0, "1": 1, "right": 1, "TRUE": 1, "2": 2, "interval": 2}
WITH_KNOWN_ERROR = ("gaussian", "student")


class Response:
    def __init__(self, described: Description, program: Program) -> None:
        self._described, self._program, self._additions = described, program, described.additions
        self.node, self._family = described.response, described.family
        if not any(name in program.frame.known for name in columns_in(self.node)):
            numbers(self.node, program.frame)
            raise InputError(f"The response `{spell(self.node)}` holds no column of the data.", self.node.place)
        self.title = self.node.name if isinstance(self.node, Name) else brms_name(spell(self.node))
        self.categories = () if isinstance(self._family.outcomes, Outcomes) else self._categories(program.frame)
        self.name = program.data(brms_name(self.title), self.values, FIT)
        self._y: Floats = program.inputs[self.name].fitted
        self._check_additions()
        self.trials = self._trials()
        self.error = self._known_error()
        self._bounds = self._truncation()
        self._censoring = self._censored()
        self._weights = self._weighting()

    def _categories(self, frame: Frame) -> tuple[str, ...]:
        kind, family, notes = self._family.outcomes, self._described.family_name, self._program.notes
        factor, title = categories(self.node, frame), spell(self.node)
        levels = factor.levels
        if kind == "binary":
            for usual in (("0", "1"), ("FALSE", "TRUE")):
                if set(levels) <= set(usual) and title not in frame.declared:
                    return usual
            if len(levels) != 2:
                found = ", ".join(levels[:5]) + ", ..." * (len(levels) > 5)
                message = f"`{title}` must hold 0 and 1, or two levels, under `bernoulli`, but it holds {found}."
                raise InputError(message, field=f"data.{title}")
            notes.append(f"The model is of the probability that `{title}` is `{levels[1]}`, coded 1.")
            return levels
        if kind == "ordinal" and not is_categorical(self.node, frame):
            y = numbers(self.node, frame)
            demand = f"must count categories from 1 under `{family}`, unless `levels` lists them"
            frame.insist(COUNTS.allows(y - 1), title, demand, y)
            levels = tuple(str(k + 1) for k in range(int(min(y.max(), MOST_CATEGORIES + 1))))
        elif kind == "ordinal" and not factor.ordered:
            raise InputError(f"`{title}` is text, so give its order in `levels`.", field=f"model.levels.{title}")
        if len(levels) < 2:
            raise InputError(f"`{title}` needs at least two categories under `{family}`.", field=f"data.{title}")
        if len(levels) > MOST_CATEGORIES:
            raise LimitError(f"`{title}` is past the limit of {MOST_CATEGORIES} categories.", field=f"data.{title}")
        if any(level != str(k) for k, level in enumerate(levels, 1)):
            notes.append(f"The categories of `{title}` are numbered from 1 in this order: {', '.join(levels)}.")
        return levels

    def values(self, frame: Frame) -> Floats:
        outcomes, title = self._family.outcomes, spell(self.node)
        if isinstance(outcomes, Outcomes):
            y = numbers(self.node, frame)
            allowed = outcomes.allows(y)
            if "cens" in self._additions and frame.is_fitted:  # An interval may start at the edge of the support.
                allowed |= (y == 0) & (self._kinds(frame) > 0)
            frame.insist(allowed, title, f"must be {outcomes.words} under `{self._described.family_name}`", y)
            return y
        complaint = f"`{title}` had no category `{{}}` in the fit."
        found = categories(self.node, frame).with_levels(
            self.categories, lambda level: InputError(complaint.replace("{}", level), field="data")
        )
        return found.codes.astype(np.float64) + (outcomes != "binary")

    def location_and_scale(self) -> tuple[float, float]:
        """Of the default priors."""
        link = "log" if self._family.logged else self._described.link
        if link not in SCALING_LINKS or self.categories or self._family.has_trials:
            return 0.0, 2.5
        with np.errstate(all="ignore"):
            y = SCALING_LINKS[link](self._y)
        y = y[np.isfinite(y)] if np.isfinite(y).any() else np.zeros(1)
        middle = float(np.median(y))
        return round(middle, 1), max(2.5, round(1.4826 * float(np.median(np.abs(y - middle))), 1))

    def _check_additions(self) -> None:
        name, family = self._described.family_name, self._family
        ordered = isinstance(family.outcomes, Outcomes) and name != "von_mises"
        allowed = {"trials": family.has_trials, "se": name in WITH_KNOWN_ERROR, "cens": ordered, "trunc": ordered}
        for addition, arguments in self._additions.items():
            if not allowed.get(addition, True):
                raise arguments.fault(f"is not supported for the family `{name}`.")
        if family.has_trials and "trials" not in self._additions:
            raise InputError(
                f"The family `{name}` needs the number of trials: `{spell(self.node)} | trials(n) ~ ...`."
                " For outcomes of 0 and 1, use `bernoulli`.",
                self.node.place,
            )

    def _column(self, wish: str, node: Node, use: Hashable, rule: Outcomes = REAL, finite: bool = True) -> Quantity:
        def recipe(frame: Frame) -> Floats:
            values = numbers(node, frame, finite)
            frame.insist(rule.allows(values) | np.isinf(values), spell(node), f"must be {rule.words}", values)
            return values

        if use != WEIGHT and not any(name in self._program.frame.known for name in columns_in(node)):
            return Quantity(write_number(recipe(self._program.frame)[0]), by_row=False)
        return Quantity(self._program.data(wish, recipe, use), by_row=True)

    def _compare(self, node: Node, holds: Callable[[Floats, Floats], Floats], words: str) -> None:
        frame = self._program.frame
        within = holds(self._y, numbers(node, frame, finite=False)).astype(np.bool_)
        frame.insist(within, spell(self.node), f"must be {words} `{spell(node)}`", self._y)

    def _trials(self) -> Quantity | None:
        if (arguments := self._additions.get("trials")) is None:
            return None
        trials = self._column("trials", arguments["x"], ALWAYS, COUNTS)
        self._compare(arguments["x"], np.less_equal, "at most its trials,")
        return trials

    def _known_error(self) -> Quantity | None:
        self.has_sigma = (arguments := self._additions.get("se")) is None or arguments.flag("sigma", False)
        rule = Outcomes("0 or more" if self.has_sigma else "above 0", lambda se: (se > 0) | (se == 0) & self.has_sigma)
        return self._column("se", arguments["x"], NOISE, rule) if arguments else None

    def _truncation(self) -> dict[str, Quantity]:
        if (arguments := self._additions.get("trunc")) is None:
            return {}
        bounds = {}
        for name, side, holds in (("lb", "lower", np.greater_equal), ("ub", "upper", np.less_equal)):
            if node := arguments.get(name):
                bounds[side] = self._column(side, node, ALWAYS, finite=False)
                self._compare(node, holds, f"within the {side} bound of `trunc`,")
        if not bounds:
            raise arguments.fault("needs `lb` or `ub`.")
        return bounds

    def _kinds(self, frame: Frame) -> Floats:
        node = self._additions["cens"]["x"]
        found = categories(node, frame)
        for level in (level for level in found.present if level not in CENSORING):
            message = f"`{spell(node)}` holds `{level}`, but `cens` takes -1, 0, 1, 2 or left, none, right, interval."
            raise InputError(message, field="data")
        return np.array([CENSORING.get(level, 0.0) for level in found.levels], np.float64)[found.codes]

    def _censored(self) -> dict[str, Quantity]:
        if (arguments := self._additions.get("cens")) is None:
            return {}
        program, kinds = self._program, self._kinds(self._program.frame)

        def flag(wish: str, code: int) -> Quantity:
            return Quantity(program.data(wish, lambda frame: (self._kinds(frame) == code) + 0.0, FIT), by_row=True)

        found = {side: flag(f"{side}_censored", code) for side, code in (("left", -1), ("right", 1)) if code in kinds}
        if 2 in kinds:
            found["until"] = Quantity(program.data("interval_end", partial(self._ends, arguments), FIT), by_row=True)
        return found

    def _ends(self, arguments: Arguments, frame: Frame) -> Floats:
        """Of the intervals. In the other rows it is -inf, and the column may be null."""
        if (node := arguments.get("y2")) is None:
            raise arguments.fault("has rows censored to an interval, so it needs their upper ends: `cens(c, y2)`.")
        ends, chosen = np.full(frame.rows, -np.inf), self._kinds(frame) == 2
        ends[chosen] = numbers(node, frame.subset(chosen))
        frame.insist(~chosen | (ends > self._y), spell(node), f"must be above `{spell(self.node)}`", ends)
        return ends

    def _weighting(self) -> Quantity | None:
        if (arguments := self._additions.get("weights")) is None:
            return None
        if arguments.flag("scale", False):
            raise arguments.fault("does not support `scale`. Write `weights(w / mean(w))`.")
        return self._column("weights", arguments["x"], WEIGHT, Outcomes("0 or more", lambda w: w >= 0))

    def wrapped(self, distribution: str, row: str | None) -> str:
        """The family's distribution under the additions."""
        for wrapper, named in (("truncated", self._bounds), ("censored", self._censoring)):
            if named:
                distribution = f"{wrapper}({distribution}, {', '.join(f'{k}={v.at(row)}' for k, v in named.items())})"
        return f"weighted({distribution}, {self._weights.at(row)})" if self._weights else distribution
