"""A model given its discrete parameters, which become an input of the compiled density."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from bayesd.arrays import Floats
from bayesd.discrete.domains import find_domains
from bayesd.discrete.factors import Numbering, prior_scores
from bayesd.errors import InputError
from bayesd.ir.expr import Array, data
from bayesd.ir.statements import Define
from bayesd.language.model import Model
from bayesd.rewrite.bounds import observed_bounds


class Conditioned:
    """`model` has only continuous parameters, and reads the others from `codes`. Its density is still the joint one."""

    def __init__(self, original: Model) -> None:
        self.original, self.domains = original, find_domains(original.sampled, original.defines)
        self.latents = [latent for latent in original.sampled if latent.array in self.domains]
        self.numbering = Numbering(self.latents)
        self.codes = Array("codes", (self.numbering.count,))
        self.readers = []
        for latent in self.latents:
            numbers = data("number", self.numbering.numbers[latent.array].reshape(latent.array.shape))
            value = self.domains[latent.array].value(self.codes[numbers[latent.target.args]])
            self.readers.append(Define(latent.target, value, True, loops=latent.loops, when=latent.when))
        priors = [score for latent in self.latents for score in prior_scores(latent)]
        self.model = replace(
            original,
            defines=[*original.defines, *self.readers],
            latents=[latent for latent in original.latents if latent not in self.latents],
            prior_terms=[*original.prior_terms, *priors],
        )
        self.lower, self.upper = self._ranges()

    def _ranges(self) -> tuple[Floats, Floats]:
        """Of each element's code, narrowed by observations: a count is at least any binomial draw from it."""
        lower = self.numbering.each({array: domain.lower for array, domain in self.domains.items()})
        upper = self.numbering.each({array: domain.upper for array, domain in self.domains.items()})
        for array, (low, high) in observed_bounds(self.original).items():
            if array in self.domains and self.domains[array].listed is None:
                numbers = self.numbering.numbers[array]
                own, random = numbers[numbers >= 0], numbers >= 0
                lower[own] = np.maximum(lower[own], np.ceil(low.ravel()[random] - 1e-9))
                upper[own] = np.minimum(upper[own], np.floor(high.ravel()[random] + 1e-9))
                if (lower[own] > upper[own]).any():
                    place = next(latent.place for latent in self.latents if latent.array is array)
                    raise InputError(f"No value that its prior allows for `{array.name}` could give these data.", place)
        return lower, upper

    def encode(self, variables: Mapping[Array, Floats], draws: int) -> Floats:
        """(elements, draws)"""
        codes = np.empty((self.codes.size, draws))
        for array, numbers in self.numbering.numbers.items():
            values = variables[array].reshape(array.size, draws)[numbers >= 0]
            codes[numbers[numbers >= 0]] = self.domains[array].codes(values)
        return codes

    def decode(self, codes: Floats) -> dict[Array, Floats]:
        """The discrete variables. Their elements that are not random mean nothing."""
        return {
            array: self.domains[array]
            .values(codes[numbers.clip(numbers[numbers >= 0].min())])
            .reshape(*array.shape, -1)
            for array, numbers in self.numbering.numbers.items()
        }
