"""Running the shares of a large kernel on several threads, from native code.

The number of shares comes from the model alone, and their results are added in a fixed order, so the draws do not
depend on how many threads there happen to be.
"""

from llvmlite import ir

from bayesd.compiler.values import INT32, INTEGER, Value, vector
from bayesd.native.loops import Index, upwards

POINTER = ir.PointerType()
THREADS, NEXT_SHARE, FIRST_TABLE = range(3)  # The cells of the state.


def _cell(builder: ir.IRBuilder, state: Value, cell: Value) -> Value:
    return builder.gep(state, [cell], source_etype=INTEGER)


def _function(module: ir.Module, name: str, result: ir.Type, *arguments: ir.Type) -> ir.Function:
    return ir.Function(module, ir.FunctionType(result, arguments), name)


def _take_shares(run_share: ir.Function, shares: int) -> ir.Function:
    """A thread's work: run the next share until none is left."""
    function = _function(run_share.module, "take_shares", POINTER, POINTER)
    function.linkage = "internal"
    entry, claim, work, done = (function.append_basic_block() for _ in range(4))
    b, state = ir.IRBuilder(entry), function.args[0]
    b.branch(claim)
    b.position_at_end(claim)
    share = b.atomic_rmw("add", _cell(b, state, INTEGER(NEXT_SHARE)), INTEGER(1), "monotonic")
    b.cbranch(b.icmp_signed("<", share, INTEGER(shares)), work, done)
    b.position_at_end(work)
    b.call(run_share, [b.load(_cell(b, state, b.add(share, INTEGER(FIRST_TABLE))), typ=POINTER), share])
    b.branch(claim)
    b.position_at_end(done)
    b.ret(POINTER(None))
    return function


def emit_entry(run_share: ir.Function, shares: int, summed: int) -> None:
    """Add `void run(void *state)`. It leaves the total of each share's first `summed` results in the first share."""
    module = run_share.module
    entry = _function(module, "run", ir.VoidType(), POINTER)
    b, state = ir.IRBuilder(entry.append_basic_block()), entry.args[0]
    tables = [b.load(_cell(b, state, INTEGER(FIRST_TABLE + share)), typ=POINTER) for share in range(shares)]
    if shares == 1:
        b.call(run_share, [tables[0], INTEGER(0)])
        b.ret_void()
        return
    take = _take_shares(run_share, shares)
    create = _function(module, "pthread_create", INT32, POINTER, POINTER, POINTER, POINTER)
    join = _function(module, "pthread_join", INT32, INTEGER, POINTER)
    handles, started = b.alloca(INTEGER, shares), b.alloca(INTEGER)
    b.store(INTEGER(0), _cell(b, state, INTEGER(NEXT_SHARE)))
    b.store(INTEGER(0), started)
    for _ in upwards(Index(b, b.load(_cell(b, state, INTEGER(THREADS)), typ=INTEGER)), start=1):
        count = b.load(started)
        status = b.call(create, [b.gep(handles, [count]), POINTER(None), take, state])
        # If a thread cannot be had, the others do its shares.
        b.store(b.add(count, b.zext(b.icmp_signed("==", status, INT32(0)), INTEGER)), started)
    b.call(take, [state])
    for thread in upwards(Index(b, b.load(started))):
        b.call(join, [b.load(b.gep(handles, [thread.value])), POINTER(None)])
    results = [b.load(table, typ=POINTER) for table in tables]
    for k in upwards(Index(b, INTEGER(summed))):
        cells = [b.gep(result, [k.value], source_etype=vector(1)) for result in results]
        total = b.load(cells[0], typ=vector(1))
        for cell in cells[1:]:
            total = b.fadd(total, b.load(cell, typ=vector(1)))
        b.store(total, cells[0])
    b.ret_void()
