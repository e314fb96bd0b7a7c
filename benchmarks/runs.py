"""One sampler's timed run of one model, and the file in which a peer hands it over."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.models import Array


@dataclass(frozen=True)
class Run:
    sample_s: float  # Warm-up included.
    answer_s: float  # From a model that the sampler has not seen to its draws.
    draws: dict[str, Array]  # (chains, draws) by element name.

    def save(self, path: Path) -> None:
        np.savez(path, seconds=[self.sample_s, self.answer_s], names=list(self.draws), draws=list(self.draws.values()))

    @classmethod
    def load(cls, path: Path) -> "Run":
        with np.load(path) as saved:
            sample_s, answer_s = saved["seconds"].tolist()
            return cls(sample_s, answer_s, dict(zip(saved["names"].tolist(), saved["draws"], strict=True)))


def run_file(folder: Path, model: str, seed: int) -> Path:
    return folder / f"{model}-{seed}.npz"


def by_element(variables: dict[str, Array]) -> dict[str, Array]:
    """Arrays shaped (chains, draws, ...) split into elements, named as bayesd names them."""
    return {
        f"{name}[{','.join(str(i + 1) for i in index)}]" if index else name: values[:, :, *index]
        for name, values in variables.items()
        for index in np.ndindex(values.shape[2:])
    }
