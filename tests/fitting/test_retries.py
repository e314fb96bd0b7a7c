"""Shorter steps are tried for rare divergences, and not wasted on common ones."""

import pytest

import bayesd


@pytest.mark.parametrize(("wall", "retries"), [(1.0, "three times"), (3.8, "five times")])
def test_a_wall_stays_unreliable_however_often_the_draws_start_afresh(wall, retries):
    code = f"x ~ normal(0, 1); log_likelihood += where(x > {wall}, -inf, 0)"
    report = bayesd.fit(code, {}, {"seed": 1, "method": "nuts", "draws": 20_000}).report
    assert any(f"afresh, {retries}." in note for note in report.notes), report.notes
    assert report.diagnostics.divergences > 0 and not report.diagnostics.reliable
