"""The indices of a survey as it stands.

CI, RFC and RI are those of Tardío and Pardo-de-Santayana (2008), CV is that of Reyes-García et al. (2006), and FL is
that of Friedman et al. (1986).
"""

from typing import Any

import numpy as np

from bayesd.analysis.summary import defined
from bayesd.arrays import Floats
from bayesd.language.variables import show
from bayesd.systems.ethnobotany.survey import Survey


def relative_importance(cited: Floats, most_cited: Floats, used: Floats, most_used: Floats) -> Floats:
    """NaN if no species has any use."""
    with np.errstate(invalid="ignore"):
        return (cited / most_cited + used / most_used) / 2


def cultural_value(share_of_uses: Floats, rfc: Floats, ci: Floats) -> Floats:
    return share_of_uses * rfc * ci


def fidelity(reports: Floats, citations: Floats) -> Floats:
    """NaN for a species that nobody cites."""
    with np.errstate(invalid="ignore"):
        return 100 * (reports / citations)


class Indices:
    """Each has an entry for each species."""

    def __init__(self, survey: Survey) -> None:
        self._survey, informants, uses = survey, len(survey.informants), len(survey.uses)
        self.reports: Floats = survey.reports.sum(axis=1).reshape(-1, uses)  # (species, uses)
        self.ur, self.nu = self.reports.sum(axis=1), np.count_nonzero(self.reports, axis=1).astype(np.float64)
        self.fc: Floats = survey.citations.sum(axis=1)
        self.ci, self.rfc = self.ur / informants, self.fc / informants
        self.ri = relative_importance(self.fc, self.fc.max(), self.nu, self.nu.max())
        self.cv = cultural_value(self.nu / uses, self.rfc, self.ci)
        self.order = np.argsort(-self.ur, kind="stable")  # The most important first.

    def rows(self) -> list[dict[str, Any]]:
        counts = {"UR": self.ur, "FC": self.fc, "NU": self.nu}
        figures = {"CI": self.ci, "UV": self.ci, "RFC": self.rfc, "RI": self.ri, "CV": self.cv}
        levels = fidelity(self.reports, self.fc[:, None]).tolist()
        return [
            {"name": show(self._survey.species[species])}
            | {name: int(values[species]) for name, values in counts.items()}
            | {name: defined(float(values[species])) for name, values in figures.items()}
            | {"FL": dict(zip(self._survey.uses, map(defined, levels[species]), strict=True))}
            for species in self.order.tolist()
        ]
