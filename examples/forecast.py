"""After four years of weekly demand with gaps, what will each of the next 13 weeks bring, and the whole quarter?"""

import sys
from pathlib import Path
from typing import Any

import numpy as np

from bayesd.client import Client

WEEKS, AHEAD = 208, 13
NOISE, LEVEL_SD, SLOPE_SD = 2.0, 1.0, 0.05


def simulate() -> tuple[dict[str, Any], Any]:
    """The data, and the demand that follows them."""
    rng, total = np.random.default_rng(4), WEEKS + AHEAD
    slope = 0.3 + np.cumsum(rng.normal(0, SLOPE_SD, total))
    angle = 2 * np.pi * np.arange(1, total + 1) / 52
    demand = 100 + np.cumsum(rng.normal(slope, LEVEL_SD)) + 8 * np.sin(angle) + 3 * np.cos(2 * angle)
    demand += rng.normal(0, NOISE, total)
    return {"demand": np.where(rng.random(WEEKS) < 0.08, np.nan, demand[:WEEKS]), "T": WEEKS}, demand[WEEKS:]


def main(client: Client) -> dict[str, Any]:
    data, future = simulate()
    fit = client.fit(Path(__file__).with_suffix(".bayes").read_text(), data)
    if not fit.diagnostics or not fit.diagnostics.reliable:
        sys.exit(f"The fit is not reliable: {fit.diagnostics}")

    # A larger T carries every recurrence on past the data.
    longer = {"T": WEEKS + AHEAD}
    weeks = client.predict(fit, longer, [f"demand[{WEEKS + k + 1}]" for k in range(AHEAD)], prob=0.9).summary
    print("week         forecast (90%)      what happened")
    for row, actual in zip(weeks, future, strict=True):
        print(f"{row.name}  {row.mean:.0f} ({row.lower:.0f} to {row.upper:.0f})  {actual:16.0f}")

    # The weeks' errors go together, so the quarter is summed within each draw.
    (quarter,) = client.query(fit, {"quarter": f"sum(demand[{WEEKS + 1}:T])"}, longer, prob=0.9).summary
    print(f"The quarter: {quarter.mean:.0f} ({quarter.lower:.0f} to {quarter.upper:.0f}). It was {future.sum():.0f}.")
    return {row.name: row for row in [*weeks, quarter, *client.summary(fit, ["noise", "level_sd", "slope_sd"])]}


if __name__ == "__main__":
    main(Client(*sys.argv[1:]))
