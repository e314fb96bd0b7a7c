"""What holds for every row of the table, on the NumPy back end."""

import itertools
import re
from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose
from scipy import integrate, special

from bayesd.distributions import DECLARATIONS
from bayesd.ir.evaluate import constant
from tests.distributions.calls import broken, draw, evaluate, log_density, tensor
from tests.distributions.table import ARRAYS, SCALARS, each

DRAWS = 10_000
# By the Dvoretzky-Kiefer-Wolfowitz inequality, a right sampler strays this far from its cdf once in a million seeds.
STRAY = np.sqrt(np.log(2 / 1e-6) / (2 * DRAWS))


def reference_tails(row, points):
    """For each point, the logs of the reference's mass below it, at it and above it, by quadrature and summation."""
    atoms, edges = np.array(row.atoms, dtype=float), np.array(row.edges, dtype=float)
    masses, pieces = row.reference(atoms), np.empty(0)
    if len(edges):
        edges = np.unique([*edges, *np.clip([*points, *atoms], edges[0], edges[-1])])

        def smooth(x):
            return np.maximum(row.reference(np.where(np.isin(x, atoms), np.nextafter(x, np.inf), x)), -1e300)

        with np.errstate(all="ignore"):
            pieces = integrate.tanhsinh(smooth, edges[:-1], edges[1:], log=True, minlevel=7).integral

    def log_sum(*terms):
        return special.logsumexp([-np.inf, *itertools.chain(*terms)])

    below = [log_sum(masses[atoms < x], pieces[edges[1:] <= x]) for x in points]
    above = [log_sum(masses[atoms > x], pieces[edges[:-1] >= x]) for x in points]
    return np.array(below), np.array([log_sum(masses[atoms == x]) for x in points]), np.array(above)


def test_the_table_has_every_form():
    tested = {call.family().distribution for row in SCALARS + ARRAYS for call in row.call.walk()}
    assert tested == {form.distribution for forms in DECLARATIONS.values() for form in forms}


def test_the_reference_page_lists_every_form():
    page = (Path(__file__).parents[2] / "docs" / "distributions.md").read_text()
    listed = set(re.findall(r"^\| `(\w+\(.*?\))` \|", page, re.MULTILINE))
    assert listed == {str(form) for forms in DECLARATIONS.values() for form in forms}


@each(SCALARS + ARRAYS)
def test_density(row):
    distribution, points = row.call.instance(row.event_shape), np.array(row.points, dtype=float)
    expected = [float(row.reference(x)) for x in points]
    assert distribution.proper
    assert broken(distribution.requirements()) is None
    assert_allclose(log_density(distribution, points), expected, rtol=1e-11, atol=1e-11)
    # Known values take other paths, through constant folding.
    folded = [constant(distribution.log_density(tensor(x))) for x in points]
    assert_allclose(folded, expected, rtol=1e-11, atol=1e-11)


@each(SCALARS)
def test_tails_are_the_mass_on_either_side(row):
    distribution = row.call.instance()
    ends = [*row.edges, *row.atoms]
    points = [*row.points, row.points[0] + 0.01, -np.inf, min(ends) - 1, min(ends), np.inf]
    if len(row.atoms) < 1000:  # The others have no end: the table only stops listing them.
        points += [max(ends), max(ends) + 1]
    below, at, above = reference_tails(row, points)
    expected = {False: (np.logaddexp(below, at), above), True: (below, np.logaddexp(at, above))}
    for strict, side in itertools.product([False, True], [0, 1]):
        found = evaluate(lambda x, s=strict, side=side: distribution.log_tails(x.at(), s)[side], points)
        assert_allclose(found, expected[strict][side], rtol=1e-9, atol=1e-9)


@each(SCALARS)
def test_nothing_outside_the_support_is_contained(row):
    distribution, ends = row.call.instance(), [*row.edges, *row.atoms]
    outside = [np.nan]
    if distribution.support.kind != "circle" and distribution.name != "censored":
        outside += [min(ends) - 1, -np.inf, np.inf] + [max(ends) + 1] * (len(row.atoms) < 1000)
    if not row.edges:
        outside.append(min(ends) + 0.5)
    assert (log_density(distribution, outside) == -np.inf).all()


@each(SCALARS)
def test_draws_follow_the_cdf(row):
    distribution = row.call.instance()
    drawn = np.sort(draw(distribution, DRAWS))
    assert np.isfinite(log_density(distribution, drawn)).all()
    probes = np.unique(drawn[:: DRAWS // 100])
    cdf = np.exp(evaluate(lambda x: distribution.log_cdf(x.at()), probes))
    assert np.abs(np.searchsorted(drawn, probes, side="right") / DRAWS - cdf).max() < STRAY


@each(ARRAYS)
def test_draws_have_the_known_marginals(row):
    distribution = row.call.instance(row.event_shape).replicating(tensor(row.points[0]))
    drawn = draw(distribution, DRAWS)
    assert drawn.shape == (DRAWS, *row.event_shape)
    assert np.isfinite(log_density(distribution, drawn)).all()
    for statistic, marginal in row.marginals:
        values = np.sort(statistic(drawn))
        assert np.abs(np.searchsorted(values, values, side="right") / DRAWS - marginal.cdf(values)).max() < STRAY


@each(SCALARS)
def test_the_centre_is_in_the_bulk(row):
    distribution = row.call.instance()
    middle, spread = map(constant, distribution.centre())
    assert constant(distribution.support.lower) <= middle <= constant(distribution.support.upper)
    short, long = np.exp(evaluate(lambda x: distribution.log_cdf(x.at()), [middle - 2 * spread, middle + 2 * spread]))
    assert long - short > 0.5
