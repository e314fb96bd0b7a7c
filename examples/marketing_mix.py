"""What does each advertising channel return, and would sales gain if part of the budget moved?"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
from scipy.signal import lfilter

from bayesd.client import Client

CHANNELS = ["television", "search", "social", "print"]
USUAL_SPEND = np.array([40, 20, 10, 25])
CARRY, HALF, CEILING = np.array([0.7, 0.2, 0.4, 0.5]), np.array([35, 25, 10, 15]), np.array([300, 260, 110, 50])


def true_effects(spend: Any) -> Any:
    stock = np.column_stack([lfilter([1 - c], [1, -c], weekly) for c, weekly in zip(CARRY, spend.T, strict=True)])
    return CEILING * stock / (stock + HALF)


def simulate(weeks: int = 156) -> dict[str, Any]:
    rng = np.random.default_rng(3)
    shape = (weeks, len(CHANNELS))
    spend = USUAL_SPEND * rng.gamma(2, 0.7, shape) * (rng.random(shape) < 0.7)  # Campaigns pause now and then.
    season = 80 * np.sin(2 * np.pi * np.arange(1, weeks + 1) / 52)
    return {"spend": spend, "sales": 1000 + season + true_effects(spend).sum(axis=1) + rng.normal(0, 25, weeks)}


def moved_budget(spend: Any) -> Any:
    """Half of print goes to search."""
    return spend + np.outer(spend[:, 3], [0, 0.5, 0, -0.5])


def main(client: Client) -> dict[str, Any]:
    data = simulate()
    fit = client.fit(Path(__file__).with_suffix(".bayes").read_text(), data)
    if not fit.diagnostics or not fit.diagnostics.reliable:
        sys.exit(f"The fit is not reliable: {fit.diagnostics}")

    returns = client.query(fit, {"return": "[sum(effect[:, c]) / sum(spend[:, c]) for c in 1:C]"}).summary
    print("channel     sales for each unit spent (95%)")
    for channel, row in zip(CHANNELS, returns, strict=True):
        print(f"{channel:10}  {row.mean:.2f} ({row.lower:.2f} to {row.upper:.2f})")

    # Both queries run on the same draws of the fit, so their difference is that of the two budgets alone.
    def weekly_effect(spend: Any) -> Any:
        answer = client.query(fit, {"weekly": "sum(effect) / T"}, {"spend": spend}, draws=True)
        return np.ravel((answer.draws or {})["weekly"])

    gain = weekly_effect(moved_budget(data["spend"])) - weekly_effect(data["spend"])
    lower, upper = np.quantile(gain, [0.025, 0.975])
    print(f"Moving half of print to search adds {gain.mean():.1f} to weekly sales (95%: {lower:.1f} to {upper:.1f}).")
    return {row.name: row for row in [*returns, *fit.summary]} | {"gain": gain}


if __name__ == "__main__":
    main(Client(*sys.argv[1:]))
