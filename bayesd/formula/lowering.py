"""A formula and its data -> a program in the model language, with the data that it reads."""

import unicodedata
from collections.abc import Mapping

import numpy as np

from bayesd import limits
from bayesd.errors import InputError, LimitError, suggestion
from bayesd.formula.computing import columns_in
from bayesd.formula.curves import write_curve
from bayesd.formula.description import MAIN, Description, Predictor, describe, in_field
from bayesd.formula.families import INVERSE_LINKS, ORDERED, SPREAD, Parameter
from bayesd.formula.frame import complete_rows, doubtful_levels, is_column, label
from bayesd.formula.groups import Groups
from bayesd.formula.parsing import brms_name
from bayesd.formula.predictors import PredictorWriter, Role, total_offset
from bayesd.formula.priors import Priors, within
from bayesd.formula.program import Program, Quantity
from bayesd.formula.response import Response
from bayesd.formula.series import Series
from bayesd.formula.source import FormulaSource
from bayesd.formula.spec import Formula
from bayesd.formula.terms import SERIES
from bayesd.language.data import Data, columns
from bayesd.language.writing import write_number


def lower(spec: Formula, data: Data) -> FormulaSource:
    """The same request always gives the same program, so a stored fit can be restored from it."""
    try:
        with in_field(MAIN):
            return _Lowering(spec, columns(data)).source()
    except RecursionError:
        raise LimitError("The formula is nested too deeply.", field=MAIN) from None


def _declared(spec: Formula, given: Mapping[str, object]) -> dict[str, list[str]]:
    found = {}
    for key, levels in spec.levels.items():
        name, field = unicodedata.normalize("NFC", key), f"model.levels.{key}"
        if name not in given:
            raise InputError(f"`levels` names `{name}`, which is not a column.{suggestion(name, given)}", field=field)
        found[name] = list(map(label, levels))
        if len(set(found[name])) < len(levels):
            raise InputError(f"The levels of `{name}` must all differ.", field=field)
    return found


def _optional(described: Description) -> set[str]:
    """The upper ends of censored intervals, which other rows may leave null."""
    censoring = described.additions.get("cens")
    ends = censoring.get("y2") if censoring else None
    return set(columns_in(ends)) - set(columns_in(described.response)) if ends else set()


def _overruled(priors: Mapping[str, object], fixed: Mapping[str, str]) -> list[str]:
    """Notes on priors that give way to a fixed value, or to a later key that spells the same name."""
    last = {brms_name(key): key for key in priors}
    return [
        f"The prior for `{key}` is not used, because "
        + ("`formulas` fixes its value." if brms_name(key) in fixed else f"`{last[brms_name(key)]}` sets it too.")
        for key in priors
        if brms_name(key) in fixed or last[brms_name(key)] != key
    ]


class _Lowering:
    def __init__(self, spec: Formula, given: Mapping[str, object]) -> None:
        self._spec = spec
        self._described = described = describe(spec, [name for name in given if is_column(given[name])])
        frame, notes = complete_rows(given, described.columns(), _declared(spec, given), _optional(described))
        self._program = program = Program(frame, Priors({**spec.priors, **described.fixed}))
        program.notes += notes + doubtful_levels(frame)
        program.notes += _overruled(spec.priors, described.fixed)
        self._response = Response(described, program)
        self._location, self._scale = self._response.location_and_scale()
        program.spread = SPREAD.format(scale=write_number(self._scale))
        self._groups = Groups(program, given)
        self._thresholds = ""
        self._logits: list[Quantity] = []

    def _linear(self, predictor: Predictor, role: Role) -> Quantity:
        writer = PredictorWriter(predictor.terms, role, self._program, self._groups)
        with in_field(predictor.field):
            quantity = writer.write()
        self._thresholds = self._thresholds or writer.thresholds
        return quantity

    def _mean(self) -> Quantity:
        """On the scale of the link."""
        described, program = self._described, self._program
        kind, own = described.family.outcomes, {parameter.name for parameter in described.family.parameters}
        if described.curve:
            if kind in ("ordinal", "categorical"):
                raise InputError(f"Non-linear formulas are not supported for the family `{described.family_name}`.")
            inner = {name: p for name, p in described.predictors.items() if name not in own}
            parameters = {name: self._linear(p, Role(name, nonlinear=True)) for name, p in inner.items()}
            if flat := [row.parameter for row in program.priors.rows if row.prior == "flat()"]:
                program.notes.append(f"Non-linear parameters usually need priors, and `{flat[0]}` has none.")
            return write_curve(described.curve, parameters, program)
        main = described.predictors["mu"]
        if kind == "categorical":
            names = [f"mu{brms_name(category)}" for category in self._response.categories[1:]]
            for name in (name for name in described.predictors if name not in (*names, "mu")):
                message = f"`{name}` is not a parameter. The categories after the first have {', '.join(names)}."
                raise InputError(message, field=described.predictors[name].field)
            roles = [Role(name, classes=("Intercept",)) for name in names]
            self._logits = [self._linear(described.predictors.get(role.parameter, main), role) for role in roles]
            return Quantity("", any(logit.by_row for logit in self._logits))
        location = self._location - float(np.mean(total_offset(main.terms, program.frame)))
        prior = f"student_t(3, {write_number(round(location, 6) + 0.0)}, {write_number(self._scale)})"
        return self._linear(
            main, Role("", prior, thresholds=(len(self._response.categories) - 1) * (kind == "ordinal"))
        )

    def _parameter(self, parameter: Parameter) -> tuple[Quantity, str]:
        """With the link of its predictor."""
        name, described = parameter.name, self._described
        if name == "sigma" and not self._response.has_sigma:
            if name in described.predictors:
                raise InputError("With `se`, the model has no `sigma` unless it is written `se(s, sigma = TRUE)`.")
            return Quantity("", by_row=False), "identity"
        if name in described.predictors:
            return self._linear(described.predictors[name], Role(name, parameter.intercept)), parameter.link
        default = parameter.prior.format(scale=write_number(self._scale))
        constant = self._program.scalar(name, [], default, within(parameter.lower, parameter.upper))
        return Quantity(constant, by_row=False), "identity"

    def _series(self) -> Series | None:
        described = self._described
        if "mu" not in described.predictors or not (calls := described.predictors["mu"].terms.calls(*SERIES)):
            return None
        series = Series(calls)
        if described.family_name not in ("gaussian", "student") or described.link != "identity":
            raise series.arguments.fault("is supported for `gaussian` and `student` with the identity link.")
        if series.stationary and (
            described.family_name != "gaussian" or described.additions or described.predictors.keys() != {"mu"}
        ):
            raise series.arguments.fault("takes `cov = TRUE` only for `gaussian` with one sigma and no additions.")
        return series

    def source(self) -> FormulaSource:
        described, program, response = self._described, self._program, self._response
        series, eta = self._series(), self._mean()
        parameters = {parameter.name: self._parameter(parameter) for parameter in described.family.parameters}
        self._groups.write()

        def distribution(row: str | None, mean: str | None = None, widening: str = "") -> str:
            arguments = {name: INVERSE_LINKS[link].format(x.at(row)) for name, (x, link) in parameters.items()}
            if error := response.error:
                known = error.at(row)
                arguments["sigma"] = f"sqrt({known}^2 + {arguments['sigma']}^2)" if response.has_sigma else known
            arguments["sigma"] = arguments.get("sigma", "") + widening
            arguments["trials"] = response.trials.at(row) if response.trials else ""
            arguments["mu"] = mean or INVERSE_LINKS[described.link].format(eta.at(row))
            if self._thresholds:
                arguments |= {"mu": eta.at(row), "ordered": ORDERED[described.link], "thresholds": self._thresholds}
            elif self._logits:
                arguments["mu"] = f"[0, {', '.join(logit.at(row) for logit in self._logits)}]"
            return described.family.distribution.format(**arguments)

        def likelihood(row: str | None, mean: str | None = None, widening: str = "") -> str:
            return response.wrapped(distribution(row, mean, widening), row)

        y, i, k = response.name, program.local("i"), program.local("k")
        if series:
            lines = series.write(program, y, eta, likelihood)
        elif self._logits:
            lines = [f"for {i} in 1:length({y}) {{", f"  {y}[{i}] ~ {likelihood(i)}", "}"]
        else:
            lines = [f"{y} ~ {likelihood(None)}"]
        program.model[:0] = lines
        chances = None
        if self._thresholds or self._logits:
            chance = f"exp(log_density({k}, {distribution(i)}))"
            chances = f"[[{chance} for {k} in 1:{len(response.categories)}] for {i} in 1:length({y})]"
        program.priors.insist_all_reached()
        family = f"Family {described.family_name}, with the {described.link} link."
        code = program.finish([self._spec.formula, *self._spec.formulas, family])
        if len(code) > limits.PROGRAM_CHARACTERS:
            raise LimitError(f"The formula's program is past the limit of {limits.PROGRAM_CHARACTERS:,} characters.")
        return FormulaSource(
            code,
            {program.names[mark]: given.fitted for mark, given in program.inputs.items()},
            program.notes,
            {"priors": [row.model_dump() for row in program.priors.rows]},
            described=described,
            program=program,
            response=response,
            groupings=list(self._groups.groupings.values()),
            series=series,
            chances=chances and program.settled(chances),
        )
