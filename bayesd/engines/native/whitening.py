"""The gradient at the tips of four chains: out through the metric, one call of the target, and back."""

from bayesd.engines.native.memory import (
    PACK_BYTES,
    Address,
    Pack,
    broadcast,
    call,
    inlined,
    internal,
    load,
    read,
    store,
    transpose,
)
from bayesd.engines.native.state import CENTRE, CHAIN_BYTES, REDUCED, SCALE, SCRATCH, STACK, Job, chain_at, vector

Four = tuple[Address, Address, Address, Address]  # One for each lane.
Packs = tuple[Pack, Pack, Pack, Pack]


@inlined
def _shifted(addresses: Four, offset: int) -> Four:
    return addresses[0] + offset, addresses[1] + offset, addresses[2] + offset, addresses[3] + offset


@inlined
def _spaced(first: Address, stride: int) -> Four:
    return first, first + stride, first + 2 * stride, first + 3 * stride


@inlined
def _load_four(addresses: Four, at: int) -> Packs:
    return load(addresses[0] + at), load(addresses[1] + at), load(addresses[2] + at), load(addresses[3] + at)


@inlined
def _store_four(addresses: Four, at: int, packs: Packs) -> None:
    store(addresses[0] + at, packs[0])
    store(addresses[1] + at, packs[1])
    store(addresses[2] + at, packs[2])
    store(addresses[3] + at, packs[3])


@internal
def _multiply(results: Four, vectors: Four, matrices: Four, rows: int, row_bytes: int, addends: Four) -> None:
    """Overwrite each result with `vector @ matrix + addend`. Null addends stand for zero."""
    for at in range(0, row_bytes, PACK_BYTES):
        a = b = c = d = broadcast(0.0)
        if addends[0]:
            a, b, c, d = _load_four(addends, at)
        for row in range(rows):
            entries = _load_four(matrices, row * row_bytes + at)
            a = a + read(vectors[0] + 8 * row) * entries[0]
            b = b + read(vectors[1] + 8 * row) * entries[1]
            c = c + read(vectors[2] + 8 * row) * entries[2]
            d = d + read(vectors[3] + 8 * row) * entries[3]
        _store_four(results, at, (a, b, c, d))


@inlined
def _mix(job: Job, results: Four, vectors: Four, reduced: Four, matrices: Four, backwards: bool) -> None:
    """Apply the part of the metric that is not diagonal.

    A dense metric's two matrices are its factor and the transpose. Those of a low-rank one, whose map is symmetric,
    lead into its subspace and out again.
    """
    null, second = (0, 0, 0, 0), _shifted(matrices, job.matrix_bytes)
    if job.dense:
        _multiply(results, vectors, second if backwards else matrices, job.dimension, job.size, null)
    else:
        _multiply(reduced, vectors, matrices, job.dimension, (job.rank + 3) // 4 * PACK_BYTES, null)
        _multiply(results, reduced, second, job.rank, job.size, vectors)


@inlined
def _scatter(job: Job, positions: Four, centres: Four, scales: Four, row: Address, stride: int) -> None:
    """Write four points as one row of four numbers for each coordinate, with no padding."""
    last = row + (job.dimension - 1) * stride
    for at in range(0, job.size, PACK_BYTES):
        x, c, s = _load_four(positions, at), _load_four(centres, at), _load_four(scales, at)
        rows = transpose(c[0] + s[0] * x[0], c[1] + s[1] * x[1], c[2] + s[2] * x[2], c[3] + s[3] * x[3])
        store(min(row + 3 * stride, last), rows[3])  # Padding lands on the last row, and is then overwritten.
        store(min(row + 2 * stride, last), rows[2])
        store(min(row + stride, last), rows[1])
        store(row, rows[0])
        row += 4 * stride


@inlined
def _gather(job: Job, gradients: Four, scales: Four) -> None:
    """Overwrite `gradients` with the target's, scaled. The padding reads the last row, and has a scale of zero."""
    row, last = job.gradient, job.gradient + (job.dimension - 1) * PACK_BYTES
    for at in range(0, job.size, PACK_BYTES):
        rows = (row, min(row + PACK_BYTES, last), min(row + 2 * PACK_BYTES, last), min(row + 3 * PACK_BYTES, last))
        g, s = transpose(load(rows[0]), load(rows[1]), load(rows[2]), load(rows[3])), _load_four(scales, at)
        _store_four(gradients, at, (s[0] * g[0], s[1] * g[1], s[2] * g[2], s[3] * g[3]))
        row += 4 * PACK_BYTES


@inlined
def differentiate(job: Job, first: int) -> None:
    """Overwrite the gradients at the tips of the four chains from number `first`."""
    address, size = job.chains + first * CHAIN_BYTES, job.size
    a, b = chain_at(address), chain_at(address + CHAIN_BYTES)
    c, d = chain_at(address + 2 * CHAIN_BYTES), chain_at(address + 3 * CHAIN_BYTES)
    tips, vectors = (a.tip, b.tip, c.tip, d.tip), (a.vectors, b.vectors, c.vectors, d.vectors)
    scales, scratch = _shifted(vectors, SCALE * size), _shifted(vectors, SCRATCH * size)
    reduced, gradients, stride = _shifted(vectors, REDUCED * size), _shifted(tips, size), job.matrix_stride
    matrices = _spaced(job.matrices + first * stride, stride)
    mixes = job.dense or job.rank

    if mixes:
        _mix(job, scratch, tips, reduced, matrices, False)
    _scatter(job, scratch if mixes else tips, _shifted(vectors, CENTRE * size), scales, job.position, PACK_BYTES)
    call(job.function, job.state)
    _gather(job, scratch if mixes else gradients, scales)
    if mixes:
        _mix(job, gradients, scratch, reduced, matrices, True)


@inlined
def export_four(job: Job, index: int, first: int, row: Address, stride: int) -> None:
    """Write the points of chain `index` at four successive draws from `first`, a row for each coordinate."""
    chain = chain_at(job.chains + index * CHAIN_BYTES)
    positions = _spaced(job.draws + (index * job.wanted + first) * job.row_bytes, job.row_bytes)
    if job.dense or job.rank:
        mixed, reduced = _spaced(vector(job, chain, STACK), job.size), _spaced(vector(job, chain, STACK + 4), job.size)
        _mix(job, mixed, positions, reduced, _spaced(job.matrices + index * job.matrix_stride, 0), False)
        positions = mixed
    _scatter(job, positions, _spaced(vector(job, chain, CENTRE), 0), _spaced(vector(job, chain, SCALE), 0), row, stride)
