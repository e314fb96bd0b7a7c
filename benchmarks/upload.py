"""How long a large CSV takes from the first byte of its upload to a dataset that a fit can name.

make benchmark-upload      (the goal is under 5 s for 1,000,000 rows of 20 columns)
"""

import argparse
import io
import statistics
import tempfile
import time

import numpy as np
import pyarrow as pa
import pyarrow.csv

from tests.service.harness import Serve

GOAL_S = 5


def simulated_csv(rows: int, seed: int) -> bytes:
    """14 columns of measurements, one of them with gaps, 3 of counts and 3 of labels."""
    rng = np.random.default_rng(seed)
    columns = {f"x{k}": pa.array(rng.normal(size=rows).round(6)) for k in range(13)}
    columns["y"] = pa.array(rng.normal(size=rows).round(6), mask=rng.random(rows) < 0.05)
    columns |= {f"n{k}": pa.array(rng.poisson(10**k, rows)) for k in range(3)}
    for levels in (5, 100, 10_000):
        columns[f"g{levels}"] = pa.array([f"site_{k}" for k in range(levels)]).take(rng.integers(levels, size=rows))
    file = io.BytesIO()
    pyarrow.csv.write_csv(pa.table(columns), file, pyarrow.csv.WriteOptions(quoting_style="none"))
    return file.getvalue()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    times = []
    with tempfile.TemporaryDirectory() as folder, Serve(folder, lease_seconds=30) as service:
        for seed in range(arguments.repeats):  # A new file each time, since the same one would be found in the store.
            content = simulated_csv(arguments.rows, seed)
            start = time.perf_counter()
            response = service.api.post("/v1/datasets", content=io.BytesIO(content), params={"wait": 60})
            times.append(time.perf_counter() - start)
            if response.status_code != 200 or response.json()["rows"] != arguments.rows:
                raise SystemExit(f"HTTP {response.status_code}: {response.text[:300]}")
            print(f"{arguments.rows:,} rows, 20 columns, {len(content) / 1e6:.0f} MB: {times[-1]:.2f} s", flush=True)
            service.api.delete(f"/v1/datasets/{response.json()['id']}")
    print(f"median {statistics.median(times):.2f} s, slowest {max(times):.2f} s; the goal is under {GOAL_S} s")


if __name__ == "__main__":
    main()
