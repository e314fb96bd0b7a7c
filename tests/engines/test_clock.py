from types import SimpleNamespace

import pytest

from bayesd.engines import clock


@pytest.mark.parametrize("round_seconds", [1e-7, 1e-4, 0.03])
def test_slices_are_short_but_few(round_seconds, monkeypatch):
    now, reports, slices = 0.0, [0.0], 0
    monkeypatch.setattr(clock, "time", SimpleNamespace(monotonic=lambda: now))
    timer = clock.Clock(lambda progress: reports.append(now), deadline=1.0)
    with pytest.raises(clock.OutOfTime):
        while True:
            rounds = timer.grant()
            now, slices = now + rounds * round_seconds, slices + 1
            timer.charge(rounds)
    assert max(later - earlier for earlier, later in zip(reports, [*reports[1:], now], strict=True)) <= 0.05
    assert slices < 70
