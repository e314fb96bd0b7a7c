"""Plots of a survey: its indices with their intervals, and who uses which species for what."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from bayesd.arrays import Floats, Integers
from bayesd.errors import InputError, suggestion
from bayesd.language.variables import show
from bayesd.plots import canvas
from bayesd.plots.forest import intervals
from bayesd.systems.ethnobotany import diagrams
from bayesd.systems.ethnobotany.system import EthnobotanySystem
from bayesd.systems.posterior import SystemPosterior

TITLES = {
    "CI": "cultural importance",
    "UV": "use value",
    "RFC": "frequency of citation",
    "RI": "relative importance",
    "CV": "cultural value",
    "ranks_first": "chance of ranking first",
}
SPECIES_IN_ROWS, SPECIES_IN_FLOWS, USES_IN_FLOWS, INFORMANTS_IN_FLOWS = 30, 12, 20, 30


class Choice(NamedTuple):
    """What `vars` asks for. Species and uses are places in the survey, the most important first."""

    system: EthnobotanySystem
    indices: list[str]
    species: Integers
    uses: Integers

    def names(self, species: Integers) -> list[str]:
        return [show(self.system.survey.species[place]) for place in species]


def _choice(posterior: SystemPosterior, vars: Sequence[str] | None) -> Choice:
    """Each name is an index, a species, a use, or an element such as `CI[neem]`, which is an index and a species."""
    system = posterior.system
    assert isinstance(system, EthnobotanySystem)
    labels, uses = {show(label): place for place, label in enumerate(system.survey.species)}, system.survey.uses
    indices, species, wanted_uses = list[str](), set[int](), set[int]()
    for name in vars or ():
        if name in labels:
            species.add(labels[name])
        elif name in uses:
            wanted_uses.add(uses.index(name))
        elif (index := name.partition("[")[0].strip()) in TITLES:
            indices.append(index)
            species.update(posterior.select([name])[0].offsets.tolist() if name != index else ())
        else:
            hint = suggestion(name, [*TITLES, *labels, *uses])
            message = f"`{name}` is not a species, a use or one of {', '.join(TITLES)}.{hint}"
            raise InputError(message, field="vars")
    by_species = system.indices.order
    by_species = by_species[np.isin(by_species, [*species])] if species else by_species
    by_use = np.argsort(-system.indices.reports[by_species].sum(axis=0), kind="stable")
    by_use = by_use[np.isin(by_use, [*wanted_uses])] if wanted_uses else by_use
    return Choice(system, list(dict.fromkeys(indices)), by_species, by_use)


def _of_species(posterior: SystemPosterior, vars: Sequence[str] | None) -> Choice:
    choice = _choice(posterior, vars)
    for name in set(vars or ()).intersection(choice.system.survey.uses).difference(choice.names(choice.species)):
        raise InputError(f"An index covers every use. For `{name}`, plot `FL` or `mean_use` as a forest.", field="vars")
    return choice


def indices(posterior: SystemPosterior, vars: Sequence[str] | None) -> Figure:
    choice = _of_species(posterior, vars)
    shown, names = choice.indices or ["CI", "RFC", "RI", "CV", "ranks_first"], choice.names(choice.species)
    first = names[:SPECIES_IN_ROWS]
    size = (max(4.5 / len(shown), 1.7), canvas.ROW_HEIGHT * (len(first) + 0.5))
    figure, panels = canvas.grid(len(shown), len(shown), size, "Importance of each species")
    keys = {}
    for panel, index in zip(panels, shown, strict=True):
        elements, rows = [f"{index}[{name}]" for name in first], first if panel is panels[0] else [""] * len(first)
        wide = posterior.summary(elements)
        if index == "ranks_first":
            panel.barh(range(len(first)), [row.mean or 0 for row in wide], 0.6, color=canvas.ORANGE)
            canvas.name_rows(panel, rows)
        else:
            keys = intervals(panel, rows, wide, posterior.summary(elements, prob=0.5))
        panel.set_xlim(0, 1.02 if index in ("RFC", "RI", "ranks_first") else None)
        panel.set_title(f"{index}\n{TITLES[index]}", size=9)
    canvas.legend(figure, keys)
    canvas.note_first(figure, len(first), len(names), "species by CI")
    return figure


def radial(posterior: SystemPosterior, vars: Sequence[str] | None) -> Figure:
    choice = _of_species(posterior, vars)
    shown, names = choice.indices or ["CI"], choice.names(choice.species)
    first = names[:SPECIES_IN_ROWS]
    figure, panels = canvas.grid(len(shown), min(len(shown), 2), diagrams.disc_size(first))
    for panel, index in zip(panels, shown, strict=True):
        rows = posterior.summary([f"{index}[{name}]" for name in first])
        means, *ends = np.nan_to_num(np.array([[row.mean, row.lower, row.upper] for row in rows], np.float64)).T
        keys = diagrams.wedges(panel, first, means, None if index == "ranks_first" else np.array(ends))
        panel.set_title(f"{index}: {TITLES[index]}")
    canvas.legend(figure, keys)
    canvas.note_first(figure, len(first), len(names), "species by CI")
    return figure


class Flows(NamedTuple):
    """The use reports that a diagram has room for, without the species and uses that have none."""

    choice: Choice
    species: Integers
    uses: Integers
    reports: Floats  # (species, uses)
    all_species: int
    all_uses: int

    def use_names(self) -> list[str]:
        return [self.choice.system.survey.uses[place] for place in self.uses]

    def note_cuts(self, figure: Figure) -> None:
        canvas.note_first(figure, self.species.size, self.all_species, "species by CI")
        canvas.note_first(figure, self.uses.size, self.all_uses, "uses by their reports")


def _flows(posterior: SystemPosterior, vars: Sequence[str] | None) -> Flows:
    choice = _choice(posterior, vars)
    reports = choice.system.indices.reports
    species = choice.species[reports[np.ix_(choice.species, choice.uses)].any(axis=1)]
    uses = choice.uses[reports[np.ix_(species[:SPECIES_IN_FLOWS], choice.uses)].any(axis=0)]
    first, first_uses = species[:SPECIES_IN_FLOWS], uses[:USES_IN_FLOWS]
    return Flows(choice, first, first_uses, reports[np.ix_(first, first_uses)], species.size, uses.size)


def chord(posterior: SystemPosterior, vars: Sequence[str] | None) -> Figure:
    flows = _flows(posterior, vars)
    species, uses = flows.choice.names(flows.species), flows.use_names()
    figure, (panel,) = canvas.grid(size=diagrams.disc_size([*species, *uses]), title="Use reports by species and use")
    if flows.reports.any():
        diagrams.chords(panel, species, uses, flows.reports)
    else:
        canvas.blank(panel, "no use was reported")
    flows.note_cuts(figure)
    return figure


def alluvial(posterior: SystemPosterior, vars: Sequence[str] | None) -> Figure:
    flows = _flows(posterior, vars)
    survey = flows.choice.system.survey
    columns = {"species": flows.choice.names(flows.species), "use": flows.use_names()}
    by_informant = np.array([survey.reports[flows.species * len(survey.uses) + use].sum(axis=0) for use in flows.uses])
    speaking, stages = np.flatnonzero(by_informant.any(axis=0)), [flows.reports]
    if 0 < speaking.size <= INFORMANTS_IN_FLOWS:
        columns["informant"] = [show(survey.informants[place]) for place in speaking]
        stages.append(by_informant[:, speaking])
    height = max(0.3 * max(map(len, columns.values())), 3)
    figure, (panel,) = canvas.grid(size=(3.2 * len(stages) + 0.5, height), title="Flow of use reports")
    if flows.reports.any():
        diagrams.streams(panel, columns, stages)
    else:
        canvas.blank(panel, "no use was reported")
    if speaking.size > INFORMANTS_IN_FLOWS:
        canvas.note(figure, f"These reports come from {speaking.size:,} informants, too many to draw.")
    flows.note_cuts(figure)
    return figure
