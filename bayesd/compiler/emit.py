"""Loops -> an LLVM module with one entry point, `void run(void *state)`."""

import math
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field

from llvmlite import ir

from bayesd.arrays import LANES
from bayesd.compiler.loops import AddLog, Block, Call, Guard, Instruction, Loop, Program, Store, walk, work
from bayesd.compiler.structure import Structure
from bayesd.compiler.threads import POINTER, emit_entry
from bayesd.compiler.values import BIT, INT32, INTEGER, Value, Values, rows_of, splat, vector
from bayesd.ir.expr import BINDERS, ZERO, Array, Expr, extent
from bayesd.ir.traverse import postorder, substitute
from bayesd.native.matrices import emit_adjoint, emit_routine

HOT = 2000  # Instructions in a statement from which it is worth more code and a longer compile.
WIDEST = 4  # Rows at a time.
SAFE_PRODUCT = 1e150  # A running product stays between this and its reciprocal.


@dataclass
class Emitted:
    module: ir.Module
    as_integers: set[int]  # The places, among the arrays, of those that are read as integers.


def emit_program(program: Program, structure: Structure, optimise: bool) -> Emitted:
    """The table's first entry is the address of the cleared arrays, which lie in one piece.

    Two follow for each of the structure's arrays: of its doubles, and of its integers. Whatever the code comes to
    depend on must be in the structure's key.
    """
    arrays, module = structure.arrays, ir.Module()
    tabled = {constant: arrays[-1][k] for k, constant in enumerate(structure.constants)}
    # As separate `noalias` arguments, the arrays are known not to overlap.
    places = [(k, False) for k in range(len(arrays))] + [(k, True) for k, array in enumerate(arrays) if array.whole]
    body = ir.Function(module, ir.FunctionType(ir.VoidType(), [POINTER] * len(places) + [INTEGER]), "body")
    body.linkage = "internal"
    body.attributes.add("noinline")
    body.attributes.add("nounwind")
    for argument in body.args[:-1]:
        argument.add_attribute("noalias")
    pointers = {(arrays[k], whole): argument for (k, whole), argument in zip(places, body.args[:-1], strict=True)}
    emitter = _Emitter(body, pointers, program.shares, tabled, HOT if optimise else math.inf)
    emitter.run(program.body)
    emitter.builder.ret_void()

    entry = ir.Function(module, ir.FunctionType(ir.VoidType(), [POINTER, INTEGER]), "run_share")
    entry.linkage = "internal"
    entry.attributes.add("nounwind")
    b = ir.IRBuilder(entry.append_basic_block())

    def from_table(slot: int) -> Value:
        return b.load(b.gep(entry.args[0], [INTEGER(slot)], source_etype=POINTER), typ=POINTER)

    byte, cleared = ir.IntType(8), sum(array.size for array in program.cleared)
    memset = ir.Function(module, ir.FunctionType(ir.VoidType(), [POINTER, byte, INTEGER, BIT]), "llvm.memset.p0.i64")
    b.call(memset, [from_table(0), byte(0), INTEGER(8 * LANES * cleared), BIT(0)])
    b.call(body, [from_table(1 + 2 * k + whole) for k, whole in places] + [entry.args[1]])
    b.ret_void()
    emit_entry(entry, program.shares, cleared)
    return Emitted(module, {k for k, array in enumerate(arrays) if array in emitter.as_integers})


@dataclass
class _Register:
    """A sum or a product that stays in registers until its loop ends, with one variable for each width."""

    start: ir.Block
    neutral: float
    slots: dict[int, Value] = field(default_factory=dict)


class _Emitter:
    def __init__(
        self,
        function: ir.Function,
        pointers: dict[tuple[Array, bool], Value],
        shares: int,
        tabled: dict[Expr, Expr],
        hot: float,
    ) -> None:
        self._hot = hot
        self._share, self._shares = function.args[-1], shares
        variables, first = function.append_basic_block(), function.append_basic_block()
        ir.IRBuilder(variables).branch(first)
        self.builder = ir.IRBuilder(first)
        self.values = Values(self.builder, self._pointer, tabled)
        self.as_integers: set[Array] = set()
        self._pointers = pointers
        self._registers: dict[Expr | AddLog, _Register] = {}
        self._repeats = 1  # Iterations of the loops around the present instruction.
        self._width = 1  # Rows in each step of the loop that has been widened, if one has.
        self._carried: dict[Expr, Value] = {}  # Where a store also leaves its value, for the next iteration.

    def _pointer(self, array: Array, as_integers: bool) -> Value:
        if as_integers:
            self.as_integers.add(array)
        return self._pointers[array, as_integers]

    def run(self, body: Sequence[Instruction]) -> None:
        for instruction in body:
            match instruction:
                case Block():
                    self.values.inline = self._repeats * work(instruction.body, self.values.loops) >= self._hot and any(
                        isinstance(inner, Loop) or self._repeats > 1 for inner in instruction.body
                    )
                    with self._in_first_share() if instruction.once else nullcontext(), self.values.scope():
                        self.run(instruction.body)
                case Loop():
                    self._loop(instruction)
                case Guard():
                    holds = self.builder.extract_element(self.values.test(instruction.when, 1), INT32(0))
                    with self.builder.if_then(holds), self.values.scope():
                        self.run(instruction.body)
                case Call():
                    self._call(instruction)
                case AddLog():
                    self._add_log(instruction)
                case Store(target=target, value=value, add=True):
                    self._add(target, self.values.number(value, self._width))  # Once a row, even if it is constant.
                case Store(target=target, value=value):
                    parts = self.values.split(self.values.number(value, self.values.rows(target)))
                    for part, address in zip(parts, self.values.addresses(target), strict=True):
                        self._store(target, part, address)

    def _in_first_share(self) -> AbstractContextManager[object]:
        branch: AbstractContextManager[object] = self.builder.if_then(
            self.builder.icmp_signed("==", self._share, INTEGER(0))
        )
        return branch

    def _store(self, target: Expr, value: Value, address: Value) -> None:
        self.builder.store(value, address, align=32)
        if target in self._carried:
            self.builder.store(value, self._carried[target])

    def _loop(self, loop: Loop) -> None:
        values, variable, count = self.values, loop.variable, extent(loop.variable)
        if not count or not loop.body:
            return
        inside = list(walk(loop.body))
        start, stop = self._stretch(loop)
        if not loop.serial:
            values.prepare((e for i in inside if isinstance(i, Store | AddLog) for e in i.expressions[1:]), variable)
        inline, repeats = values.inline, self._repeats
        self._repeats *= count
        with self._in_registers(loop, inside):
            rows = self._rows(loop, inside)
            if rows > 1:
                whole_rows = self.builder.and_(stop, INTEGER(-rows))
                self._width = rows
                with values.loop(variable, start, whole_rows, rows):
                    self.run(loop.body)
                self._width, values.inline, start = 1, False, whole_rows
            if rows == 1 or count % rows:
                carried = self._carry(loop, inside) if loop.serial else {}
                with values.loop(variable, start, stop, backwards=loop.backwards):
                    for element, slot in carried.items():
                        values.remember(element, self.builder.load(slot))
                    self.run(loop.body)
                self._carried = {target: slot for target, slot in self._carried.items() if slot not in carried.values()}
            values.inline = False
        values.inline, self._repeats = inline, repeats

    def _stretch(self, loop: Loop) -> tuple[Value, Value]:
        """Where the loop starts and stops. A share starts at a multiple of the widest step."""
        b, stop = self.builder, self.values.integers(loop.variable.args[0])[0]
        if not loop.divided:
            return INTEGER(0), stop
        length = INTEGER(extent(loop.variable) // (WIDEST * self._shares) * WIDEST)
        start, is_last = b.mul(self._share, length), b.icmp_signed("==", self._share, INTEGER(self._shares - 1))
        return start, b.select(is_last, stop, b.add(start, length))

    def _carry(self, loop: Loop, inside: Sequence[Instruction]) -> dict[Expr, Value]:
        """Keep `x[t-1]` in a register: a trip through memory would double the time of a simple recurrence."""
        variable, carried = loop.variable, {}
        always = [
            i.target for block in loop.body if isinstance(block, Block) for i in block.body if isinstance(i, Store)
        ]
        written = {i.target for i in inside if isinstance(i, Store)}
        written |= {matrix for i in inside if isinstance(i, Call) for matrix in i.expressions}
        for target in dict.fromkeys(always):
            steps = any(
                variable.payload not in (at - variable).free or variable.payload not in (at + variable).free
                for at in target.args
            )
            if steps and sum(other.payload is target.payload for other in written) == 1:
                previous = substitute(target, {variable: variable + 1 if loop.backwards else variable - 1})
                first = substitute(previous, {variable: variable.args[0] - 1 if loop.backwards else ZERO})
                carried[previous] = self._carried[target] = self.values.slot(1)
                with self.values.scope():
                    self.builder.store(self.values.number(first), carried[previous])
        return carried

    def _rows(self, loop: Loop, inside: Sequence[Instruction]) -> int:
        """Rows at a time. That hides latency, fills wider registers, and blocks a product such as `X @ b`."""
        variable = loop.variable
        if loop.serial or self._width > 1 or not self.values.inline or (variable.args[0].number or 0) < 16:
            return 1
        if any(isinstance(i, Guard | Call) for i in inside) or all(isinstance(i, Loop) for i in loop.body):
            return 1
        nodes = postorder(expr for instruction in inside for expr in instruction.expressions)
        if any(e.op == "index" and e.payload != variable.payload and variable.payload in e.free for e in nodes):
            return 1
        return WIDEST if any(expr.op in BINDERS for expr in nodes) else 2

    @contextmanager
    def _in_registers(self, loop: Loop, inside: Sequence[Instruction]) -> Iterator[None]:
        """Sums into elements that do not move with the loop touch memory once, after it."""
        read = {array for i in inside if isinstance(i, Store) for array in i.value.reads}
        read |= {array for i in inside if isinstance(i, Call) for expr in i.expressions for array in expr.reads}
        owned: dict[Expr | AddLog, _Register] = {}
        for instruction in inside:
            if isinstance(instruction, AddLog) or (isinstance(instruction, Store) and instruction.add):
                target = instruction.target
                if (
                    self.values.in_scope(target)
                    and loop.variable.payload not in target.free
                    and target.payload not in read
                ):
                    owned[target] = _Register(self.builder.block, 0.0)
                    if isinstance(instruction, AddLog):
                        owned[instruction] = _Register(self.builder.block, 1.0)
        owned = {key: register for key, register in owned.items() if key not in self._registers}
        self._registers |= owned
        yield
        for key, register in sorted(owned.items(), key=lambda item: not isinstance(item[0], AddLog)):
            del self._registers[key]
            for slot in register.slots.values():
                if isinstance(key, AddLog):
                    self._add_logarithm(key, self.builder.load(slot))
                else:
                    self._add(key, self.builder.load(slot))

    def _slot(self, key: Expr | AddLog, rows: int) -> Value:
        register = self._registers[key]
        if rows not in register.slots:
            register.slots[rows] = self.values.slot(rows)
            before = ir.IRBuilder()
            before.position_before(register.start.terminator)
            before.store(splat(register.neutral, rows), register.slots[rows])
        return register.slots[rows]

    def _add(self, target: Expr, value: Value) -> None:
        b, values = self.builder, self.values
        if target in self._registers:
            slot = self._slot(target, rows_of(value))
            b.store(values.operate("add", b.load(slot), value), slot)
        elif target.payload.size:
            addresses, parts = values.addresses(target), values.split(value)
            for row, address in enumerate(addresses):  # One at a time, since rows may share an element.
                running = b.load(address, typ=vector(1), align=32)
                for part in parts[row :: len(addresses)]:
                    running = values.operate("add", running, part)
                self._store(target, running, address)

    def _add_logarithm(self, instruction: AddLog, factor: Value) -> None:
        weight = splat(instruction.weight, rows_of(factor))
        self._add(instruction.target, self.values.operate("mul", weight, self.values.operate("log", factor)))

    def _add_log(self, instruction: AddLog) -> None:
        """Multiply into a running product. When that would leave the safe range, or is NaN, take logarithms."""
        b, values = self.builder, self.values
        factor = values.number(instruction.factor, self._width)
        rows = rows_of(factor)
        slot = self._slot(instruction, rows)
        running = b.load(slot)
        product = values.operate("mul", running, factor)
        b.store(product, slot)
        unsafe = b.fcmp_unordered(">", product, splat(SAFE_PRODUCT, rows))
        if instruction.factor.lower < 1:
            unsafe = b.or_(unsafe, b.fcmp_ordered("<", product, splat(1 / SAFE_PRODUCT, rows)))
        lanes = ir.IntType(rows * LANES)
        inline, values.inline = values.inline, False
        with b.if_then(b.icmp_unsigned("!=", b.bitcast(unsafe, lanes), lanes(0)), likely=False), values.scope():
            self._add_logarithm(instruction, running)
            self._add_logarithm(instruction, factor)
            b.store(splat(1.0, rows), slot)
        values.inline = inline

    def _call(self, call: Call) -> None:
        if all(matrix.payload.size for matrix in call.expressions):
            pointers = [None if matrix is None else self.values.addresses(matrix)[0] for matrix in call.matrices]
            (emit_routine if len(pointers) == 3 else emit_adjoint)(self.builder, call.name, *call.sizes, *pointers)
