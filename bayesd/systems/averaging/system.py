"""A request for model averaging, as a system: its checks, the choice of search, and its marginal likelihood."""

import math

import numpy as np
from scipy.special import logsumexp

from bayesd import limits
from bayesd.arrays import Floats
from bayesd.errors import InputError, LimitError
from bayesd.language.data import Data
from bayesd.methods.job import FIRST_DRAWS
from bayesd.progress import Monitor
from bayesd.schemas.averaging import ModelAveraging
from bayesd.schemas.questions import PredictionRequest
from bayesd.schemas.results import MarginalLikelihood
from bayesd.settings import Settings
from bayesd.systems.averaging import predictions, results
from bayesd.systems.averaging.design import PERFECT_FIT, Design
from bayesd.systems.averaging.exact import enumerate_models
from bayesd.systems.averaging.model_prior import ModelPrior
from bayesd.systems.averaging.plots import MODELS_SHOWN, PLOTS
from bayesd.systems.averaging.sampling import sample_models
from bayesd.systems.averaging.shrinkage import FixedG, HyperG, g_prior
from bayesd.systems.averaging.space import Space
from bayesd.systems.posterior import SystemPosterior
from bayesd.systems.system import Fitted, Prediction, Quantity, System, refuse_settings
from bayesd.systems.task import Task

# In free predictors. Later questions cost more under hyper-g, since each model is a mixture of its own.
QUICK_TO_ENUMERATE, QUICK_UNDER_HYPER_G, MOST_TO_ENUMERATE = 22, 20, 32
COPIES = {"exact": 4, "mc3": 8}  # Of a value for each predictor and draw, held at once.
SETS_SHOWN = 5


class Averaging(System):
    kind = "model_averaging"
    plots = PLOTS

    def __init__(self, request: ModelAveraging, data: Data) -> None:
        design = Design(request, data)
        self.request, self.space = request, Space(design, ModelPrior(request, design), g_prior(request, design))
        self.data, self.observed, self.notes = design.given, [design.response], design.notes
        self.shown = ["included", "beta", "intercept", "sigma", "size", "shrinkage"]

    def check(self, task: Task) -> str:
        settings, design = task.settings, self.space.design
        if settings.prior_only:
            raise InputError(
                "Model averaging has no prior to draw from: those of `intercept` and `sigma` are improper, and that of"
                " `beta` scales with `sigma`. Every fit has the prior of the model size in `details.size_prior`.",
                field="settings.prior_only",
            )
        refuse_settings(settings, self.kind, "init", "target_accept")
        method = self._method(settings)
        most = limits.DRAW_VALUES // (COPIES[method] * (design.count + 1) * settings.chains)
        if (settings.draws or FIRST_DRAWS) > most:
            message = f"With {design.count:,} predictors and {settings.chains} chains, set `draws` to at most {most:,}."
            raise LimitError(message, field="settings.draws")
        if method == "mc3" and (settings.warmup or 0) > most:
            raise LimitError(f"Set `warmup` to at most {most:,}.", field="settings.warmup")
        if design.is_singular(self.space.prior.always):
            message = f"{design.listed(self.space.prior.always)} are collinear, so no model can hold all of `always`."
            raise InputError(message, field="model.always")
        if len(design.dependence.basis) <= design.largest_size:
            self._refuse_a_perfect_fit(design.regression(design.dependence.basis).unexplained)
        self.notes = design.notes + self._notes_on_models()
        return method

    def _method(self, settings: Settings) -> str:
        search, free = self.request.search, len(self.space.prior.free)
        if settings.method != "auto":
            asked = {"exact": "enumerate", "metropolis": "sample"}.get(settings.method)
            if asked is None or search not in ("auto", asked):
                message = f"This `{self.kind}` fit cannot use `method: {settings.method}`. Choose with `search`."
                raise InputError(message, field="settings.method")
        else:
            quick = QUICK_UNDER_HYPER_G if isinstance(self.space.g, HyperG) else QUICK_TO_ENUMERATE
            asked = search if search != "auto" else "enumerate" if free <= quick else "sample"
        if asked == "enumerate" and free > MOST_TO_ENUMERATE:
            raise LimitError(
                f"{free} free predictors make 2^{free} models, and at most 2^{MOST_TO_ENUMERATE} can be enumerated."
                ' Set `"search": "sample"`.',
                field="model.search" if search == "enumerate" else "settings.method",
            )
        return "exact" if asked == "enumerate" else "mc3"

    def _refuse_a_perfect_fit(self, unexplained: float) -> None:
        if unexplained < PERFECT_FIT and not isinstance(self.space.g, FixedG):
            raise InputError(
                f"The predictors give `{self.observed[0]}` exactly, so under `g: {self.request.g}` a Bayes factor is"
                " infinite. Leave out a predictor that is computed from the response, or fix `g`.",
                field="model.g",
            )

    def _notes_on_models(self) -> list[str]:
        design = self.space.design
        sets = design.dependence.sets
        notes = [
            f"{design.listed(found)} are collinear, so no model holds them together." for found in sets[:SETS_SHOWN]
        ]
        if len(sets) > SETS_SHOWN:
            notes.append(f"{len(sets) - SETS_SHOWN:,} more sets of predictors are collinear.")
        if design.largest_size < design.count:
            notes.append(f"With {design.rows} rows, a model holds at most {design.largest_size} of the predictors.")
        return notes

    def fit(self, task: Task) -> Fitted:
        method, space = self.check(task), self.space
        search = enumerate_models if method == "exact" else sample_models
        found = search(space, max(self.request.top_models, MODELS_SHOWN), task)
        self._refuse_a_perfect_fit(space.design.regression(np.flatnonzero(found.best.included[0])).unexplained)
        total, doubts, details = found.total, [], results.details(space, found)
        if not found.size_prior.exact:
            doubts.append("`heredity` allows too many choices of parents to count, so the size's prior is estimated.")
        if method == "mc3" and space.design.dependence.sets:
            doubts.append("The prior of the size, and the marginal likelihood, still count the collinear models.")
        notes = found.notes + doubts
        if not total.reliable:
            notes.append("The draws are too few to give the probabilities of the top models with any precision.")
        state = found.state | {
            "moments": {name: np.array(figures).tolist() for name, figures in found.moments.items()},
            "log_total": total.log_evidence,
            "total": {"error": total.error, "method": total.method, "doubts": total.notes + doubts},
            "log_prior_total": float(logsumexp(found.size_prior.log_mass)),
            "size_prior": details["size_prior"],
            "size_posterior": details["size_posterior"],
            "top_models": details["top_models"][:MODELS_SHOWN],
        }
        details["top_models"] = details["top_models"][: self.request.top_models]
        return Fitted(method, found.draws, found.diagnostics, details, state, notes)

    def quantities(self, posterior: SystemPosterior) -> list[Quantity]:
        return results.quantities(self.space, posterior)

    def predict(
        self, posterior: SystemPosterior, request: PredictionRequest, rng: np.random.Generator, monitor: Monitor
    ) -> Prediction:
        return predictions.predict(self.space, posterior, request, rng, monitor)

    def marginal_likelihood(self, posterior: SystemPosterior, monitor: Monitor) -> MarginalLikelihood:
        design, state, half = self.space.design, posterior.state, (self.space.design.rows - 1) / 2
        if self.request.g == "EBL":
            reason = "Under `EBL` each model's prior is fitted to the data, so there is no marginal likelihood."
            return MarginalLikelihood(
                log_marginal_likelihood=None, error=None, method="none", reliable=False, notes=[reason]
            )
        empty = (
            math.lgamma(half)
            - half * (math.log(math.pi) + 2 * math.log(design.lengths[-1]))
            - math.log(design.rows) / 2
        )
        doubts = ["The fit itself is not reliable."] * (not posterior.recipe["reliable"]) + state["total"]["doubts"]
        log_total = state["log_total"]
        return MarginalLikelihood(
            log_marginal_likelihood=None if log_total is None else empty + log_total - state["log_prior_total"],
            error=state["total"]["error"],
            method=state["total"]["method"],
            reliable=not doubts,
            improper_priors=list(self.improper_priors()),
            notes=[
                *doubts,
                "The priors of `intercept` and `sigma` are taken as 1 and as 1/σ² on σ², so this figure holds an"
                " arbitrary constant. Compare it only with other fits of model averaging to the same response.",
            ],
        )

    def scored(self) -> Floats:
        return self.space.design.columns[-1][:, None]

    def improper_priors(self) -> dict[str, str]:
        return {"intercept": "model averaging: flat", "sigma": "model averaging: 1 / variance"}


def build(request: ModelAveraging, data: Data) -> System:
    return Averaging(request, data)


def precompile() -> None:
    """Compile or load the native code, so that the first fit does not wait for it."""
    data = {"y": np.cos(np.arange(8)), "x": np.arange(8.0)}
    for search in ("enumerate", "sample"):
        request = ModelAveraging(kind="model_averaging", response="y", g="hyper", search=search)
        build(request, data).fit(Task(Settings(draws=100, seed=0), math.inf))
