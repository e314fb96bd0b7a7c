"""Faulty requests are refused, by the name of the field."""

import numpy as np
import pytest

import bayesd
from bayesd.errors import InputError
from bayesd.settings import Settings
from tests.systems.svar_oracle import MARKET, SIGNED, columns, fit, simulate

Y = simulate(MARKET, 60)
DATA = columns(Y)
RECURSIVE = [[1, 0], ["normal(0, 1)", 1]]


def first(prior):
    return {"A": [[prior, 1], SIGNED[1]]}


def given(precision):
    return {"lags": 1, "lag_prior": {"mean": [[0, 0]] * 3, "precision": precision}}


@pytest.mark.parametrize(
    ("fields", "field", "words"),
    [
        ({"lags": 20}, "model.lags", "at most 19"),
        ({"lags": 500}, "model.lags", "at most 19"),
        ({"A": [[1, 0], ["normal(0, 1)"]]}, "model.A.1", "square"),
        ({"A": [[1, 0], [0, 1]]}, "model.A", "fixed"),
        ({"A": [["normal(0, 1)", 0], [1, 0]]}, "model.A", "singular"),
        (first("normal(0, -1)"), "model.A.0.0", "sd"),
        (first("norml(0, 1)"), "model.A.0.0", "`normal`"),
        (first("normal(a, 1)"), "model.A.0.0", "`a`"),
        (first("normal([0, 1], 1)"), "model.A.0.0", "single"),
        (first("normal(0, 1)\nlog_prior += 1"), "model.A.0.0", "A[1,1]"),
        (first("-poisson(1)"), "model.A.0.0", "mirrored"),
        (first("1 / 0"), "model.A.0.0", "finite"),
        (first(True), "model.A.0.0", ""),
        ({"priors": {"H[3,1]": "normal(0, 1)"}}, "model.priors.H[3,1]", "H[2,2]"),
        ({"priors": {"det_A": 1}}, "model.priors.det_A", "density"),
        ({"priors": {"H[1,1]": "normal(0, 1)", "H[1, 1]": "normal(0, 2)"}}, "model.priors.H[1, 1]", "two priors"),
        ({"priors": {"det_A": "flat(upper=0)"}}, "model.priors", "signs"),
        ({"A": RECURSIVE, "priors": {"H[1,2]": "half_normal(1)"}}, "model.priors.H[1,2]", "against"),
        ({"series": ["a"]}, "model.series", "2 rows"),
        ({"series": ["a", "B"]}, "model.series", "`b`"),
        ({"series": ["a", "a"]}, "model.series", "`a`"),
        ({"shocks": ["x", "x"]}, "model.shocks", "different"),
        ({"kappa": [1, 2, 3]}, "model.kappa", "2 equations"),
        ({"kappa": -1}, "model.kappa", "0"),
        ({"kappa": [1, -1]}, "model.kappa.1", "0"),
        ({"long_run": [{"equation": 3, "series": "a", "variance": 1}]}, "model.long_run.0.equation", "1 to 2"),
        ({"long_run": [{"equation": 1, "series": "c", "variance": 1}]}, "model.long_run.0.series", "`c`"),
        ({"lag_prior": {"tightness": 0}}, "model.lag_prior.tightness", "greater"),
        ({"lag_prior": {"mean": [[0, 0]]}}, "model.lag_prior.precision", ""),
        ({"lag_prior": "minnesota"}, "model.lag_prior", "flat"),
        (given([[1]]), "model.lag_prior.precision", "3 rows of 3"),
        (given([[1, 2, 0], [2, 1, 0], [0, 0, 1]]), "model.lag_prior.precision", "semidefinite"),
        (given([[1, 0.5, 0], [0, 1, 0], [0, 0, 1]]), "model.lag_prior.precision", "symmetric"),
        ({"lags": 19, "lag_prior": "flat", "kappa": 0, "data": columns(Y[:59])}, "model.lags", "kappa"),
        ({"data": DATA | {"b": [1] * 60}}, "data.b", "vary"),
        ({"data": DATA | {"b": list(range(60))}}, "data.b", "exact"),
        ({"data": DATA | {"b": list(2 * Y[:, 0] + 1)}}, "data.b", "exact"),
        ({"data": DATA | {"b": [0, *np.diff(Y[:, 0])]}}, "data.b", "exact"),
        ({"data": DATA | {"b": [*DATA["b"][:9], None, *DATA["b"][10:]]}}, "data.b", "Row 10"),
        ({"data": DATA | {"b": list(1e200 * Y[:, 1])}}, "data.b", "units"),
        ({"data": DATA | {"year": list(range(60))}}, "model.series", "`year`"),
        ({"settings": {"method": "exact"}}, "settings.method", "exact"),
        ({"settings": {"draws": 1_000_000, "chains": 64}}, "settings.draws", "at most"),
    ],
)
def test_refusals(fields, field, words):
    model = {"kind": "structural_var", "A": SIGNED, "lags": 2, **fields}
    data, settings = model.pop("data", DATA), Settings(**model.pop("settings", {}))
    for attempt in (bayesd.check, bayesd.fit):
        with pytest.raises(InputError) as raised:
            attempt(model, data, settings)
        assert raised.value.field == field
        assert words in raised.value.message


def test_a_prior_on_a_constant_is_noted():
    assert "no effect" in fit(Y, A=RECURSIVE, priors={"det_A": "flat(lower=0)"}).report.notes[0]


def test_an_equation_may_be_named_by_its_shock():
    by_label, by_number = (
        fit(Y, {"draws": 10}, shocks=["demand", "supply"], long_run=[{"equation": key, "series": "a", "variance": 1}])
        for key in ("supply", 2)
    )
    assert np.array_equal(by_label.values, by_number.values)


def test_the_checked_program_is_the_posterior_of_a():
    report = bayesd.check({"kind": "structural_var", **first("-gamma(2, 1)"), "lags": 2}, DATA)
    assert (report.method, report.observed) == ("metropolis", ["a", "b"])
    assert "A[1,1] ~ mirrored(gamma(2, 1))" in report.code
