"""What do twenty trials say on average, and what will a new one find?"""

import sys
from pathlib import Path
from typing import Any

import numpy as np

from bayesd.client import Client

AVERAGE, HETEROGENEITY = -0.3, 0.2
PLANNED = {"study": ["planned"], "se": [0.1]}


def simulate(studies: int = 20) -> dict[str, Any]:
    rng = np.random.default_rng(6)
    effect, se = rng.normal(AVERAGE, HETEROGENEITY, studies), rng.uniform(0.08, 0.35, studies)
    return {"study": [f"trial {k + 1}" for k in range(studies)], "estimate": rng.normal(effect, se), "se": se}


def main(client: Client) -> dict[str, Any]:
    fit = client.fit(Path(__file__).with_suffix(".bayes").read_text(), simulate())
    if not fit.diagnostics or not fit.diagnostics.reliable:
        sys.exit(f"The fit is not reliable: {fit.diagnostics}")

    # An unseen label gets an effect of its own, and the new row, which has no estimate, gets a simulated one.
    questions = {
        "average": "average",
        "heterogeneity": "heterogeneity",
        "new_effect": 'effect["planned"]',
        "new_estimate": "estimate[1]",
        "harmful": 'effect["planned"] > 0',
        "significant": "estimate[1] / se[1] < -1.96",
    }
    rows = {row.name: row for row in client.query(fit, questions, PLANNED).summary}

    for name in ("average", "heterogeneity", "new_effect", "new_estimate"):
        print(f"{name:13}  {rows[name].mean:5.2f} (95%: {rows[name].lower:.2f} to {rows[name].upper:.2f})")
    print(f"The chance that the treatment does harm in the new trial's setting is {rows['harmful'].mean:.0%}.")
    print(f"The chance that the new trial shows a significant benefit is {rows['significant'].mean:.0%}.")
    return rows


if __name__ == "__main__":
    main(Client(*sys.argv[1:]))
