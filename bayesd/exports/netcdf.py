"""A fit as NetCDF, in the groups that ArviZ reads: a variable for each array, with its labels as coordinates."""

import re
from collections.abc import Iterable, Iterator, Sequence
from tempfile import TemporaryFile
from typing import Any

import h5netcdf
import h5py
import numpy as np

from bayesd.arrays import Floats
from bayesd.elements import Elements
from bayesd.errors import BayesdError
from bayesd.exports.densities import Densities
from bayesd.exports.files import read_back
from bayesd.ir.tensor import Labels
from bayesd.language.variables import Variable
from bayesd.posterior import Posterior
from bayesd.programs.posterior import ProgramPosterior
from bayesd.progress import Monitor

MOST_LOG_LIKELIHOODS = 1 << 26  # Observations times draws: 512 MiB.
SAMPLE = ("chain", "draw")
WHOLE = {"diverging": np.int8, "n_steps": np.int64}
FORBIDDEN = re.compile(r"[/\x00-\x1f\x7f]|^[^\w]|\s$")  # In a NetCDF name.

Axis = Labels | Sequence[int]


class _Group:
    def __init__(self, file: Any, name: str, sample: tuple[int, ...] = (), **attributes: Any) -> None:
        self._group = group = file.create_group(name)
        group.attrs.update(inference_library="bayesd", **attributes)
        self._sample = SAMPLE if sample else ()
        for dimension, size in zip(self._sample, sample, strict=True):
            self._axis(dimension, range(size))

    def _free(self, name: str) -> str:
        name = FORBIDDEN.sub("_", name)
        while name in self._group.variables:
            name += "_"
        return name

    def _axis(self, name: str, labels: Axis) -> str:
        name, values = self._free(name), np.array(labels, object)
        self._group.dimensions[name] = len(labels)
        if all(isinstance(label, str) for label in labels):
            texts = [str(label).replace("\0", " ") for label in labels]  # HDF5 ends a string there.
            self._group.create_variable(name, (name,), h5py.string_dtype())[:] = texts
        else:
            whole = all(float(label).is_integer() and abs(float(label)) < 2**53 for label in labels)
            self._group.create_variable(name, (name,), data=values.astype(np.int64 if whole else np.float64))
        return name

    def add(self, name: str, axes: Sequence[Axis], values: Floats, dtype: Any = np.float64) -> None:
        """`values` has the variable's axes, then those of the sample."""
        own = self._free(name)
        dimensions = [self._axis(f"{own}_dim_{k}", labels) for k, labels in enumerate(axes)]
        order = np.roll(np.arange(values.ndim), len(self._sample))
        made = self._group.create_variable(
            own, (*self._sample, *dimensions), data=values.transpose(order).astype(dtype)
        )
        if dtype is np.int8:
            made.attrs["dtype"] = "bool"  # As xarray marks one.
        if own != name:
            made.attrs["long_name"] = name.replace("\0", " ")


def _axes(variable: Variable) -> list[Axis]:
    return [labels or range(1, size + 1) for labels, size in zip(variable.labels, variable.array.shape, strict=True)]


def _by_variable(chosen: Iterable[Elements]) -> list[Elements]:
    offsets: dict[Variable, list[Any]] = {}
    for part in chosen:
        offsets.setdefault(part.variable, []).append(part.offsets)
    return [Elements(variable, np.unique(np.concatenate(own))) for variable, own in offsets.items()]


def _boxed(part: Elements, values: Floats) -> tuple[list[Axis], Floats]:
    """The least block of a variable that holds some of its elements, with NaN for the others."""
    if not part.variable.array.shape:
        return [], values[0]
    positions = np.unravel_index(part.offsets, part.variable.array.shape)
    taken, places = zip(*(np.unique(axis, return_inverse=True) for axis in positions), strict=True)
    axes: list[Any] = [[labels[k] for k in own] for labels, own in zip(_axes(part.variable), taken, strict=True)]
    shape = (*map(len, axes), *values.shape[1:])
    if np.prod(shape) == values.size:
        return axes, values.reshape(shape)
    block = np.full(shape, np.nan)
    block[places] = values
    return axes, block


def pieces(posterior: Posterior, vars: Sequence[str] | None, monitor: Monitor) -> Iterator[bytes]:
    sample, recipe = posterior.values.shape[1:], posterior.recipe
    chosen = [part for part in _by_variable(posterior.select(vars)) if part.offsets.size]
    values = np.split(posterior.values_of(chosen), np.cumsum([part.offsets.size for part in chosen]))
    with TemporaryFile() as raw:
        with h5netcdf.File(raw, "w") as file:
            name = "prior" if posterior.settings.prior_only else "posterior"
            group = _Group(file, name, sample, method=recipe["method"], reliable=int(recipe["reliable"]))
            for part, own in zip(chosen, values, strict=False):
                group.add(part.variable.name, *_boxed(part, own))
            statistics = dict(posterior.sampler)
            if isinstance(posterior, ProgramPosterior) and not posterior.settings.prior_only:
                statistics |= _add_likelihood(file, posterior, monitor)
            if statistics:
                group = _Group(file, "sample_stats_prior" if name == "prior" else "sample_stats", sample)
                for name, own in statistics.items():
                    group.add(name, [], own, WHOLE.get(name, np.float64))
        yield from read_back(raw)


def _add_likelihood(file: Any, posterior: ProgramPosterior, monitor: Monitor) -> dict[str, Floats]:
    """Write the observations and their log likelihoods, or why those are left out. Returns more statistics."""
    model, sample = posterior.model, posterior.values.shape[1:]
    if model.observed:
        group = _Group(file, "observed_data")
        for variable in map(model.variables.__getitem__, model.observed):
            if (known := (variable.given or variable.array).values) is not None:
                group.add(variable.name, _axes(variable), known)
    try:
        densities = Densities(posterior, MOST_LOG_LIKELIHOODS, monitor)
    except BayesdError as error:
        file["posterior"].attrs["no_log_likelihood"] = error.message
        return {}
    group = _Group(file, "log_likelihood", sample)
    for name, (labels, rows) in densities.pointwise.items():
        group.add(name, [labels], rows.reshape(-1, *sample))
    return {"lp": densities.joint().reshape(sample)}
