"""Does the treatment prolong life, and what are the prospects of a new patient in a hospital outside the study?"""

import sys
from pathlib import Path
from typing import Any

import numpy as np

from bayesd.client import Client

SHAPE, SCALE_AT_60, PER_DECADE, TREATMENT, FRAILTY_SD = 1.3, 32.0, 0.3, -0.5, 0.4
NEW_PATIENTS = {"age": [55, 55, 75, 75], "treated": [0, 1, 0, 1], "hospital": "elsewhere"}
MONTHS = [6, 12, 24, 36, 60]


def simulate(patients: int = 1000, hospitals: int = 25) -> dict[str, Any]:
    rng = np.random.default_rng(2)
    age, treated = rng.normal(62, 10, patients).round(), rng.integers(2, size=patients)
    hospital, frailty = rng.integers(hospitals, size=patients), rng.normal(0, FRAILTY_SD, hospitals)
    log_hazard_ratio = PER_DECADE * (age - 60) / 10 + TREATMENT * treated + frailty[hospital]
    lifetime = SCALE_AT_60 * np.exp(-log_hazard_ratio / SHAPE) * rng.weibull(SHAPE, patients)
    followed = rng.uniform(6, 60, patients)
    return {
        "months": np.minimum(lifetime, followed),
        "died": lifetime <= followed,
        "age": age,
        "treated": treated,
        "hospital": [f"H{number + 1}" for number in hospital],
    }


def main(client: Client) -> dict[str, Any]:
    fit = client.fit(Path(__file__).with_suffix(".bayes").read_text(), simulate())
    if not fit.diagnostics or not fit.diagnostics.reliable:
        sys.exit(f"The fit is not reliable: {fit.diagnostics}")

    (ratio,) = client.query(fit, {"hazard_ratio": "exp(treatment)"}).summary
    print(f"Treatment multiplies the hazard by {ratio.median:.2f} (95%: {ratio.lower:.2f} to {ratio.upper:.2f}).")

    # The new patients have no `months`, and the query may bring data of its own, here `grid`.
    questions = {
        "alive": "[1 - cdf(t, weibull(shape, scale)) for t in grid]",
        "median": "scale * log(2)^(1 / shape)",
    }
    rows = {row.name: row for row in client.query(fit, questions, NEW_PATIENTS | {"grid": MONTHS}).summary}

    print("age  treated  alive at month" + "".join(f"{month:6}" for month in MONTHS) + "  median months (95%)")
    for patient, (age, treated) in enumerate(zip(NEW_PATIENTS["age"], NEW_PATIENTS["treated"], strict=True), 1):
        curve = "".join(f"{rows[f'alive[{k + 1},{patient}]'].mean:6.0%}" for k in range(len(MONTHS)))
        median = rows[f"median[{patient}]"]
        print(f"{age:3}  {treated:7}  {curve:>44}  {median.median:.0f} ({median.lower:.0f} to {median.upper:.0f})")
    return rows | {row.name: row for row in [ratio, *fit.summary]}


if __name__ == "__main__":
    main(Client(*sys.argv[1:]))
