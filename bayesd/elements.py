"""Which elements of a model a result holds, in what order, and under what names."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from bayesd.arrays import Flags, Floats, Integers
from bayesd.errors import InputError, suggestion
from bayesd.ir.evaluate import Frame
from bayesd.ir.expr import FALSE, Array, Expr
from bayesd.ir.functions import equal
from bayesd.language.model import Latent, Model
from bayesd.language.variables import Variable


@dataclass(frozen=True, eq=False)
class Elements:
    """Some elements of one variable, by their offsets in its flattened array."""

    variable: Variable
    offsets: Integers

    def names(self) -> list[str]:
        return self.variable.element_names(self.offsets)


def _fixed_by_support(latent: Latent) -> Expr:
    kind = latent.source.support.kind
    if kind == "correlation":
        return equal(*latent.event)
    if kind == "correlation_cholesky":
        return (latent.event[0] < latent.event[1]) | equal(latent.event[0], 0)
    return equal(latent.event[0].args[0], 1) if kind == "simplex" else FALSE


class Names:
    """Finds variables and elements by the names that users give them."""

    def __init__(self, variables: Mapping[str, Variable]) -> None:
        self.variables = variables

    def circular(self, chosen: Sequence[Elements]) -> Flags:
        return np.zeros(sum(part.offsets.size for part in chosen), np.bool_)

    def select(self, names: Sequence[str] | None) -> list[Elements]:
        return [self._find(name) for name in dict.fromkeys(names or ())]

    def element(self, name: str) -> Elements:
        """A scalar, or one element of an array."""
        try:
            found = self._find(name)
        except InputError as error:
            raise InputError(error.message, field="var") from None
        if found.offsets.size != 1:
            example = "".join(f", such as `{first}`" for first in found.variable.element_names(found.offsets[:1]))
            raise InputError(f"`{name}` has {found.offsets.size:,} elements. Name one{example}.", field="var")
        return found

    def _find(self, name: str) -> Elements:
        whole = name in self.variables
        variable = self.variables.get(name if whole else name.partition("[")[0].strip())
        if variable is None:
            hint = suggestion(name.partition("[")[0], self.variables)
            raise InputError(f"The model has no variable `{name}`.{hint}", field="vars")
        if variable.text:
            raise InputError(f"`{variable.name}` is text, which has no summary or draws.", field="vars")
        defined = np.arange(variable.array.size) if variable.defined is None else np.flatnonzero(variable.defined)
        if whole:
            return Elements(variable, defined)
        offset = variable.offset_of(name.partition("[")[2].removesuffix("]")) if name.endswith("]") else None
        if offset is None or offset not in defined:
            ends = " to ".join(
                f"`{element}`"
                for element in dict.fromkeys(variable.element_names(defined[[0, -1]] if defined.size else defined))
            )
            raise InputError(
                f"`{name}` is not an element of `{variable.name}`, which has {ends or 'none'}.", field="vars"
            )
        return Elements(variable, np.array([offset]))


class Layout(Names):
    """The rows of a posterior's stored draws: the elements on the left of a `~` that the data do not give."""

    def __init__(self, model: Model) -> None:
        super().__init__(model.variables)
        self.arrays = [model.variables[name].array for name in (*model.parameters, *model.predicted)]
        random, self._circular, self._judged = ({a: np.zeros(a.size, np.bool_) for a in self.arrays} for _ in range(3))
        for latent in model.latents:
            frame = Frame().instances(latent.written_loops, latent.when)
            offsets = frame.offsets(latent.target)
            random[latent.array][offsets] = True
            self._circular[latent.array][offsets] = latent.source.support.kind == "circle"
            if latent in model.sampled:
                self._judged[latent.array][offsets] = frame.column(_fixed_by_support(latent)) == 0
        self.stored = [Elements(model.variables[a.name], np.flatnonzero(random[a])) for a in self.arrays]
        ends = np.cumsum([0, *(part.offsets.size for part in self.stored)]).tolist()
        self.size: int = ends[-1]
        self._spans = {
            a: (part, slice(*ends[k : k + 2])) for k, (a, part) in enumerate(zip(self.arrays, self.stored, strict=True))
        }
        scalars = [v for v in model.variables.values() if not v.array.shape and v.array.values is None]
        self.derived = [Elements(v, np.zeros(1, np.int64)) for v in scalars if v.array not in random]

    def pack(self, variables: Mapping[Array, Floats], draws: int, rows: Floats | None = None) -> Floats:
        """Write some variables into their rows (elements, draws), which are new and zero unless given."""
        rows = np.zeros((self.size, draws)) if rows is None else rows
        for array, values in variables.items():
            part, span = self._spans[array]
            np.take(values.reshape(array.size, draws), part.offsets, axis=0, out=rows[span], mode="clip")
        return rows

    def unpack(self, rows: Floats, wanted: set[Array] | None = None) -> dict[Array, Floats]:
        variables = {}
        for array, (part, span) in self._spans.items():
            if wanted is None or array in wanted:
                values = rows[span]
                if len(values) < array.size:
                    values = np.full((array.size, rows.shape[1]), np.nan)
                    values[part.offsets] = rows[span]
                variables[array] = values.reshape(*array.shape, rows.shape[1])
        return variables

    def rows(self, chosen: Elements) -> Integers | None:
        """Where some elements are stored, if all of them are."""
        if chosen.variable.array not in self._spans:
            return None
        part, span = self._spans[chosen.variable.array]
        within = np.minimum(np.searchsorted(part.offsets, chosen.offsets), part.offsets.size - 1)
        return span.start + within if (part.offsets[within] == chosen.offsets).all() else None

    def name_of(self, row: int) -> str:
        part, span = next(item for item in self._spans.values() if row < item[1].stop)
        return part.variable.element_name(int(part.offsets[row - span.start]))

    def _flags(self, marks: Mapping[Array, Flags], chosen: Sequence[Elements]) -> Flags:
        unmarked = [np.zeros(0, np.bool_)]
        return np.concatenate(
            unmarked
            + [
                marks[p.variable.array][p.offsets] if p.variable.array in marks else np.zeros(p.offsets.size, np.bool_)
                for p in chosen
            ]
        )

    def circular(self, chosen: Sequence[Elements]) -> Flags:
        return self._flags(self._circular, chosen)

    @property
    def judged(self) -> Flags:
        """The rows that an engine moves, on which its convergence is judged."""
        return self._flags(self._judged, self.stored)

    def select(self, names: Sequence[str] | None) -> list[Elements]:
        return super().select(names) or self.stored + self.derived

    def _find(self, name: str) -> Elements:
        variable = self.variables.get(name)
        if variable and not variable.text and variable.given is not None and variable.array in self._spans:
            return self._spans[variable.array][0]  # Of observed data, only the missing values are results.
        return super()._find(name)
