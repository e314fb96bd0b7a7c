"""The `posterior` plot: each element's distribution, beside its prior and, for a lone parameter, the likelihood."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bayesd.arrays import Floats
from bayesd.plots import canvas
from bayesd.plots.beliefs import Beliefs, posterior_law
from bayesd.plots.laws import MOST_ATOMS, Law, LogDensity, Range, Span, from_density
from bayesd.plots.subjects import Subject, estimate, subjects
from bayesd.posterior import Posterior
from bayesd.programs.posterior import ProgramPosterior
from bayesd.progress import Monitor, Progress

ROOM = 12
ALONE = (5.0, 2.8)
WIDEST = 3.5  # Times the posterior's own reach, which an axis may grow to so as to show the prior or the likelihood.
FAINTEST_LIKELIHOOD = math.log(0.005)
STYLES = {"prior": (canvas.ORANGE, "--", "o"), "likelihood": (canvas.GREEN, "-.", "D")}

Keys = dict[str, Artist]


def marginals(posterior: Posterior, vars: Sequence[str] | None, monitor: Monitor) -> Figure:
    shown, total = subjects(posterior, vars, ROOM)
    figure, panels = canvas.grid(len(shown), size=ALONE if len(shown) == 1 else canvas.PANEL)
    informed = not posterior.settings.prior_only
    beliefs = Beliefs(posterior, shown, monitor) if isinstance(posterior, ProgramPosterior) and informed else None
    keys: Keys = {}
    no_prior = []
    for done, (panel, subject) in enumerate(zip(panels, shown, strict=True)):
        monitor(Progress("summarising", done / len(shown)))
        with np.errstate(all="ignore"):
            law = posterior_law(posterior, subject)
            own = _panel(panel, subject, law, beliefs)
        panel.set_title(f"{canvas.label(subject.name)}\n{_in_figures(subject, law)}")
        keys = own | keys
        if beliefs and own and beliefs.is_unknown(subject) and not any("prior" in key for key in own):
            no_prior.append(canvas.label(subject.name))
        if 0 < (lost := subject.draws.size - subject.finite.size) < subject.draws.size:
            canvas.note(figure, f"{lost:,} draws of {canvas.label(subject.name)} are not finite, and are left out.")
    if no_prior:
        reason = "it cannot be simulated, as when it rests on an improper prior"
        canvas.note(figure, f"No prior is drawn for {', '.join(no_prior)}: {reason}.")
    if posterior.settings.prior_only:
        keys = {name.replace("posterior", "prior"): key for name, key in keys.items()}
    canvas.legend(figure, dict(sorted(keys.items(), key=lambda key: key[0].startswith("median"))))
    canvas.note_first(figure, len(shown), total)
    return figure


def _in_figures(subject: Subject, law: Law | None) -> str:
    if law is None or law.masses or law.atoms.size > 2:
        return estimate(subject.row)
    return f"P({law.atoms[-1]:.7g}) = {law.chances[-1]:.3g}" if law.atoms.size == 2 else ""


def _panel(panel: Axes, subject: Subject, law: Law | None, beliefs: Beliefs | None) -> Keys:
    if law is None or law.reach is None:
        canvas.blank(panel, "no finite draws")
        return {}
    if law.masses is None and law.atoms.size == 1:
        canvas.blank(panel, f"{'estimated at' if subject.draws.size == 1 else 'always'} {law.atoms[0]:.7g}")
        return {}
    others: dict[str, Law] = {}
    likelihood, support = None, (-math.inf, math.inf)
    if beliefs:
        likelihood, support = beliefs.likelihood(subject), beliefs.support(subject)
        others = {"prior": prior} if (prior := beliefs.prior(subject)) else {}
    if law.masses is None:
        keys = _bars(panel, law, others, likelihood)
    else:
        if likelihood:
            others["likelihood"] = from_density(likelihood, True, _likely(likelihood, law.reach, support))
        keys = _curves(panel, law, others, _span(law, others, support))
    panel.set_xlabel("radians" if subject.direction is not None else "log scale" * (panel.get_xscale() == "log"))
    row, below = subject.row, panel.get_xaxis_transform()
    if (law.masses or law.atoms.size > 2) and row.lower is not None and row.upper is not None:
        (keys["median [95% interval]"],) = panel.plot(
            np.array([row.lower, row.median, row.upper], np.float64),
            [0, 0, 0],
            "o-",
            markevery=[1],
            markersize=5,
            color=canvas.INK,
            linewidth=2.2,
            transform=below,
            clip_on=not panel.get_xlim()[0] <= row.lower <= row.upper <= panel.get_xlim()[1],
            zorder=5,
        )
    return keys


def _likely(likelihood: LogDensity, reach: Range, support: Range) -> Range | None:
    """Where the likelihood is not negligible, if that is near the posterior."""
    extra = WIDEST * (reach[1] - reach[0])
    points = Span(max(reach[0] - extra, support[0]), min(reach[1] + extra, support[1]), cells=150).points
    logs = likelihood(points)
    if not (usable := np.isfinite(logs)).any():
        return None
    points = points[usable & (logs > logs[usable].max() + FAINTEST_LIKELIHOOD)]
    return points[0], points[-1]


def _widened(reach: Range, others: Sequence[Range | None], unit: float = 0.0) -> Range:
    low, high = reach
    for other in filter(None, others):
        if max(high, other[1]) - min(low, other[0]) <= WIDEST * (reach[1] - reach[0] + unit):
            low, high = min(low, other[0]), max(high, other[1])
    return low, high


def _span(law: Law, others: Mapping[str, Law], support: Range) -> Span:
    assert law.reach
    if law.skewed and (law.atoms > 0).all():
        return Span(*law.reach, log=True)
    low, high = _widened(law.reach, [other.reach for other in reversed([*others.values()])])
    low, high = min([low, *law.atoms]), max([high, *law.atoms])
    near = 0.05 * (high - low)  # A bound of the support that is this near is shown.
    return Span(support[0] if low - support[0] < near else low, support[1] if support[1] - high < near else high)


def _curves(panel: Axes, law: Law, others: Mapping[str, Law], span: Span) -> Keys:
    assert law.masses
    own = law.masses(span)
    own = np.where(own > 0, own, 0)
    peak = top = own.max() or 1.0
    panel.fill_between(span.points, own, color=canvas.BLUE, alpha=0.2, linewidth=0)
    keys: Keys = {"posterior": panel.plot(span.points, own, color=canvas.BLUE, zorder=3)[0]}
    for name, other in others.items():
        masses = _masses(other, span)
        if other.scaled and masses.any():  # A likelihood gets the posterior's area, and a prior stays low.
            masses = masses * (own.sum() / masses.sum() if name == "likelihood" else 0.15 * peak / masses.max())
        top = max(top, min(masses.max(), 1.6 * peak))
        colour, dashes, _ = STYLES[name]
        line = ":" if other.scaled and name == "prior" else dashes
        (key,) = panel.plot(span.points, masses, line, color=colour, zorder=4, clip_on=masses.max() > top)
        keys[f"{name}, rescaled" if other.scaled else name] = key
    spiked = law.atoms.size > 0
    for atom, chance in zip(law.atoms, law.chances, strict=True):
        height = top * max(chance / max(law.chances.max(), 1 - law.chances.sum()), 0.1)
        panel.plot([atom, atom], [0, height], "o-", markevery=[1], markersize=4, color=canvas.BLUE, linewidth=2.2)
        panel.annotate(f"{chance:.0%}", (atom, height), (0, 4), textcoords="offset points", ha="center", size=8)
    if span.log:
        panel.set(xscale="log", xlim=(span.low, span.high))
    else:
        margin = 0.03 * (span.high - span.low)
        panel.set_xlim(span.low - margin, span.high + margin)
    panel.set(ylim=(0, top * (1.15 if spiked else 1.05)), yticks=[])
    panel.spines["left"].set_visible(False)
    return keys


def _masses(law: Law, span: Span) -> Floats:
    if law.masses:
        return law.masses(span)
    # So many whole numbers that the posterior was drawn as a curve.
    return np.interp(span.points, law.atoms, law.chances, left=0, right=0) * np.diff(span.edges)


def _bars(panel: Axes, law: Law, others: Mapping[str, Law], likelihood: LogDensity | None) -> Keys:
    assert law.reach
    listed = {name: other for name, other in others.items() if other.masses is None}
    every = np.unique(np.concatenate([law.atoms, *(other.atoms for other in listed.values())]))
    step = float(np.diff(every).min())
    reach = (law.atoms[0], law.atoms[-1]) if law.atoms.size <= 12 else law.reach
    low, high = _widened(reach, [other.reach for other in listed.values()], 3 * step)
    every = every[(every >= low) & (every <= high)]
    step = max(step, (high - low) / (2 * MOST_ATOMS))
    inside = (law.atoms >= low) & (law.atoms <= high)
    keys: Keys = {"posterior": canvas.bars(panel, law.atoms[inside], law.chances[inside], 0.7 * step)}
    marks = {name: (other.atoms, other.chances) for name, other in listed.items()}
    if likelihood and np.isfinite(logs := likelihood(every)).any():
        weights = np.nan_to_num(np.exp(logs - np.nanmax(logs)))
        marks["likelihood"] = every, weights / weights.sum()
    top = law.chances.max()
    for name, (atoms, chances) in marks.items():
        inside = (atoms >= low) & (atoms <= high)
        colour, dashes, marker = STYLES[name]
        style = dashes if every.size > 40 else marker
        (key,) = panel.plot(atoms[inside], chances[inside], style, color=colour, markersize=4, clip_on=False)
        keys[f"{name}, rescaled" if name == "likelihood" else name] = key
        top = max(top, chances[inside].max(initial=0))
    margin = max(step, 0.03 * (high - low))
    panel.set(xlim=(low - margin, high + margin), ylim=(0, 1.05 * top), ylabel="probability")
    if every.size <= 4:
        panel.set_xticks(every)
    elif (every == np.round(every)).all():
        canvas.whole_ticks(panel.xaxis)
    return keys
