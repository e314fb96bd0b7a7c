"""Which of twelve checkout pages earns most from each visitor, and what could it cost to choose that one now?"""

import sys
from pathlib import Path
from typing import Any

import numpy as np

from bayesd.client import Client

ARMS = np.array(list("ABCDEFGHIJKL"))
CONVERSION = np.array([5.0, 4.6, 5.3, 4.4, 5.1, 6.6, 4.9, 5.6, 4.2, 5.2, 4.7, 6.0]) / 100
MEDIAN_ORDER = np.array([45, 47, 42, 49, 44, 48, 41, 46, 45, 40, 50, 47])
SPREAD = 0.9


def simulate(visitors: int = 60_000) -> dict[str, Any]:
    rng = np.random.default_rng(1)
    arm = rng.integers(len(ARMS), size=visitors)
    bought = rng.random(visitors) < CONVERSION[arm]
    return {"arm": ARMS[arm], "revenue": bought * rng.lognormal(np.log(MEDIAN_ORDER[arm]), SPREAD).round(2)}


def main(client: Client) -> dict[str, Any]:
    fit = client.fit(Path(__file__).with_suffix(".bayes").read_text(), simulate())
    if not fit.diagnostics or not fit.diagnostics.reliable:
        sys.exit(f"The fit is not reliable: {fit.diagnostics}")

    # Each expression is worked out in every draw. The mean of a comparison is its probability.
    questions = {
        "revenue": "per_visitor",
        "best": "per_visitor == max(per_visitor)",
        "loss": "max(per_visitor) - per_visitor",
        "lift": 'per_visitor / per_visitor["A"] - 1',
    }
    rows = {row.name: row for row in client.query(fit, questions).summary}

    print("arm  revenue a visitor (95%)  lift over A  P(best)  expected loss")
    for arm in ARMS:
        revenue, best, loss, lift = (rows[f"{name}[{arm}]"] for name in questions)
        interval = f"{revenue.mean:.2f} ({revenue.lower:.2f} to {revenue.upper:.2f})"
        print(f"{arm:3}  {interval:>23}  {lift.mean:+11.0%}  {best.mean:7.0%}  {loss.mean:13.3f}")
    choice = min(ARMS, key=lambda arm: rows[f"loss[{arm}]"].mean or 0)
    print(f"Choose {choice}. Its expected loss is {rows[f'loss[{choice}]'].mean:.3f} a visitor.")
    return rows


if __name__ == "__main__":
    main(Client(*sys.argv[1:]))
