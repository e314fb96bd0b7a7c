"""The density of A, with B and D integrated out, in the model language."""

from typing import Any

import numpy as np

from bayesd.language.writing import write_number
from bayesd.systems.svar.regression import Regression
from bayesd.systems.svar.structure import Structure

EQUATIONS = """\
for i in 1:{size} {{
    {total} += kappa[i] * log(sum(square(scale_root @ A[i]))) - shape[i] * log(sum(square(rate_root[i] @ A[i])))
}}"""


def write_program(structure: Structure, total: str | None = "log_likelihood", unbounded: bool = False) -> str:
    """What B and D leave of the density is added to `total`.

    If `unbounded`, the priors are added as terms, so that the compiled coordinates are the free elements themselves.
    """
    lines = []
    for (i, j), value in np.ndenumerate(structure.fixed):
        name, prior = f"A[{i + 1},{j + 1}]", structure.free.get((i, j))
        if prior is None:
            lines.append(f"{name} = {write_number(value)}")
        elif unbounded:
            lines += [f"{name} ~ flat()", f"log_prior += log_density({name}, {prior.text})"]
        elif prior.distribution.support.continuous:
            lines.append(f"{name} ~ {prior.text}")
        else:  # The engines take a whole variable to be discrete, or none of it.
            lines += [f"A_{i + 1}_{j + 1} ~ {prior.text}", f"{name} = A_{i + 1}_{j + 1}"]
    lines += ["det_A = det(A)", "H = inverse(A)"]
    lines += [f"log_prior += log_density({name}, {prior.text})" for name, prior in structure.further.items()]
    if total == "log_likelihood":
        lines.append("log_likelihood += rows * log(abs(det_A))")
    if total:
        lines.append(EQUATIONS.format(total=total, size=structure.size))
    return "\n".join(lines)


def program_data(regression: Regression) -> dict[str, Any]:
    return {
        "rows": regression.rows,
        "kappa": regression.kappa,
        "shape": np.array([equation.shape for equation in regression.equations]),
        "scale_root": regression.scale_root,
        "rate_root": np.array([equation.rate_root for equation in regression.equations]),
    }
