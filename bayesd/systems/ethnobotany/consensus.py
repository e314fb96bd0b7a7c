"""Cultural consensus with known competence, after Romney, Weller and Batchelder (1986).

An informant of competence D knows the answer with probability D, and otherwise guesses among all L. So an answer
multiplies the odds of what it names by 1 + L D / (1 - D), and the logs of those factors add up.
"""

import unicodedata

import numpy as np
from scipy import special

from bayesd.arrays import Flags, Floats, Integers
from bayesd.errors import InputError, suggestion
from bayesd.language.variables import show
from bayesd.schemas.ethnobotany import Consensus
from bayesd.systems.ethnobotany.survey import Survey

STREAM = 1


def chances_of_truth(survey: Survey, request: Consensus) -> Floats:
    """(species * uses, answers). An informant with no row for a species answers 0."""
    _check_answers(survey, request.answers)
    competence, prior = _competence(survey, request), _prior(survey, request)
    infallible = competence == 1
    fallible = np.where(infallible, 0, competence)
    weights = np.log1p(request.answers * fallible / (1 - fallible))
    possible = _votes(survey, infallible.astype(np.float64), request.answers) == infallible.sum()
    prior = np.tile(prior, (len(survey.species), 1))
    if not (allowed := (possible & (prior > 0)).any(axis=1)).all():
        raise _contradiction(survey, int(allowed.argmin()), infallible)
    with np.errstate(divide="ignore"):
        logs = np.log(prior * possible) + _votes(survey, weights, request.answers)
    return np.asarray(special.softmax(logs, axis=1))


def draw_truth(chances: Floats, offsets: Integers, seed: int, draws: int) -> Floats:
    """(elements, draws). Each element has its own stream, so its draws do not depend on what is asked for with it."""
    found = np.empty((offsets.size, draws))
    for row, offset in zip(found, offsets.tolist(), strict=True):
        row[:] = np.random.default_rng([seed, STREAM, offset]).choice(chances.shape[1], draws, p=chances[offset])
    return found


def _votes(survey: Survey, weights: Floats, answers: int) -> Floats:
    """The total weight of the informants who give each answer to each question."""
    given, questions = survey.answers.tocoo(), survey.answers.shape[0]
    cells = given.row.astype(np.int64) * answers + given.data.astype(np.int64)
    votes = np.bincount(cells, weights[given.col], questions * answers).reshape(questions, answers).astype(np.float64)
    votes[:, 0] = weights.sum() - votes.sum(axis=1)
    return votes


def _question(survey: Survey, row: int) -> str:
    species, use = divmod(row, len(survey.uses))
    return f"`{survey.uses[use]}` of `{show(survey.species[species])}`"


def _check_answers(survey: Survey, answers: int) -> None:
    given = survey.answers.tocoo()
    if given.nnz and (largest := given.data.max()) >= answers:
        place = given.data.argmax()
        raise InputError(
            f"`{show(survey.informants[given.col[place]])}` answers {show(largest)} for"
            f" {_question(survey, int(given.row[place]))}, but {answers} `answers` run from 0 to {answers - 1}."
            f" Set `answers` to at least {show(largest + 1)}.",
            field="model.consensus.answers",
        )


def _competence(survey: Survey, request: Consensus) -> Floats:
    names, given, field = list(map(show, survey.informants)), request.competence, "model.consensus.competence"
    if not isinstance(given, dict):
        return np.full(len(names), given)
    known, missing = {*names, *survey.dropped_informants}, [name for name in names if name not in given]
    for name in (name for name in given if name not in known):
        raise InputError(
            f"`competence` names `{name}`, who is not an informant.{suggestion(name, missing)}", field=field
        )
    if missing:
        others = f", nor for {len(missing) - 1:,} more" if missing[1:] else ""
        raise InputError(f"`competence` has no number for the informant `{missing[0]}`{others}.", field=field)
    return np.array([given[name] for name in names])


def _prior(survey: Survey, request: Consensus) -> Floats:
    """(uses, answers), up to a factor."""
    prior = np.ones((len(survey.uses), request.answers))
    if isinstance(request.prior, list):
        prior[:] = request.prior
    elif request.prior:
        for name, chances in request.prior.items():
            if (use := unicodedata.normalize("NFC", name)) not in survey.uses:
                message = f"`prior` names `{name}`, which is not a use.{suggestion(use, survey.uses)}"
                raise InputError(message, field="model.consensus.prior")
            prior[survey.uses.index(use)] = chances
    return prior


def _contradiction(survey: Survey, row: int, infallible: Flags) -> InputError:
    who = np.flatnonzero(infallible)
    said = survey.answers[[row]].toarray()[0, who]
    first, other = (f"`{show(survey.informants[who[place]])}`" for place in (0, np.argmax(said != said[0])))
    if first == other:
        fault = f"{first} gives an answer for {_question(survey, row)} that the `prior` rules out"
    else:
        fault = f"{first} and {other} disagree on {_question(survey, row)}"
    message = f"A `competence` of 1 means never being wrong, yet {fault}. Give a competence below 1."
    return InputError(message, field="model.consensus.competence")
