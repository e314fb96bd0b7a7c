"""Time one peer on some models and save its runs. `benchmarks.race` starts this in an interpreter that has the peers.

A peer is treated as a service would be: its imports and a first, unscored model are not timed, and its compiler's
cache lasts from one model to the next. Times are CPU seconds. Everything runs in double precision.
"""

import argparse
import gc
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.models import CHAINS, DRAWS, MODELS, WARM_UP, Array, Data, Model
from benchmarks.report import progress
from benchmarks.runs import Run, by_element, run_file

NUMPYRO_WARMUP = 500  # It has no default. These models settle in half of Stan's 1,000.

Sampler = Callable[[int], dict[str, Array]]  # From a seed to variables shaped (chains, draws, ...).


def compile_numpyro(model: Model, data: Data) -> Sampler:
    import jax
    import numpyro

    numpyro.enable_x64()
    from benchmarks import numpyro_models

    kernel = numpyro.infer.NUTS(numpyro_models.build(model.name, data), dense_mass=model.name in numpyro_models.DENSE)

    # `numpyro.infer.MCMC` compiles inside every run. One function for a whole chain is quicker, and compiles once.
    def run_chain(key: Any) -> Any:
        def advance(state: Any, _: None) -> tuple[Any, Any]:
            following = kernel.sample(state, (), {})
            return following, following.z

        start = kernel.init(key, NUMPYRO_WARMUP, model_args=(), model_kwargs={})
        path = jax.lax.scan(advance, start, length=NUMPYRO_WARMUP + DRAWS)[1]
        return jax.vmap(kernel.postprocess_fn((), {}))({name: z[-DRAWS:] for name, z in path.items()})

    compiled = jax.jit(run_chain).lower(jax.random.key(0)).compile()

    def sample(seed: int) -> dict[str, Array]:
        chains = [compiled(jax.random.key(seed * CHAINS + chain)) for chain in range(CHAINS)]
        return {name: np.array([chain[name] for chain in chains]) for name in model.scored}

    return sample


def compile_nutpie(model: Model, data: Data) -> Sampler:
    import nutpie

    from benchmarks import pymc_models

    compiled = nutpie.compile_pymc_model(pymc_models.build(model.name, data), var_names=model.scored)
    adaptation = "low_rank" if model.name in pymc_models.LOW_RANK else "diag"
    options = {"cores": 1, "adaptation": adaptation, "progress_bar": False, "save_warmup": False}
    nutpie.sample(compiled, chains=1, tune=1, draws=1, seed=0, **options)  # Some functions compile on their first call.

    def sample(seed: int) -> dict[str, Array]:
        posterior = nutpie.sample(compiled, chains=CHAINS, draws=DRAWS, seed=seed, **options)["posterior"]
        return {name: posterior[name].to_numpy() for name in model.scored}

    return sample


PEERS = {"numpyro": compile_numpyro, "nutpie": compile_nutpie}


def timed(work: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    gc.collect()
    start = time.process_time()
    return work(*arguments), time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=PEERS)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", choices=MODELS, required=True)
    parser.add_argument("--seeds", nargs="+", type=int, required=True)
    arguments = parser.parse_args()
    compile_model = PEERS[arguments.peer]
    compile_model(WARM_UP, WARM_UP.data())(0)
    for name in arguments.only:
        sample, compile_s = timed(compile_model, MODELS[name], MODELS[name].data())
        for seed in arguments.seeds:
            variables, sample_s = timed(sample, seed)
            Run(sample_s, compile_s + sample_s, by_element(variables)).save(run_file(arguments.folder, name, seed))
        progress(f"{arguments.peer}: {name} compiled in {compile_s:.1f} s and sampled in {sample_s:.2f} s")


if __name__ == "__main__":
    main()
