"""The body of a structured op as steps that run on many iterations at once.

A value that varies along some loops is an array with one axis for each loop of the nest, of
size 1 where it does not vary, so that NumPy's broadcasting computes nothing twice.
"""

from __future__ import annotations

import operator
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from xdsl.dialects import linalg, scf
from xdsl.dialects.builtin import MemRefType
from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.ir.affine import AffineExpr
from xdsl.traits import is_side_effect_free

from xdsl_ext.calling.arrays import Array, check_rank
from xdsl_ext.calling.dtypes import dtype_of, is_number
from xdsl_ext.dialects.linalg.model import Structured
from xdsl_ext.execution.core.arrays import check_indices, gather
from xdsl_ext.execution.core.machine import Machine
from xdsl_ext.execution.core.scalars.encoding import Function, Numbers, is_array
from xdsl_ext.execution.core.scalars.table import scalar_function
from xdsl_ext.execution.core.staging import captured
from xdsl_ext.execution.fast.structured.access import Access, Loops
from xdsl_ext.execution.fast.structured.steps import Step, inputs, needed, program

_COPY = operator.methodcaller("copy")


class Branch(NamedTuple):
    steps: list[Step]
    yields: list[int]

    @property
    def inputs(self) -> set[int]:
        return inputs(self.steps) | {*self.yields} - {step.result for step in self.steps}


def branching(
    branches: Sequence[Branch],
    reads: Sequence[int],
    varying: Sequence[int],
    types: Sequence[Attribute],
) -> Function:
    """From a condition and the values of the slots `reads` to the results.

    A branch sees only the iterations that take it, since the others may fault there.
    """
    programs = [program(branch.steps, branch.yields) for branch in branches]
    results = [step.result for branch in branches for step in branch.steps]
    size = 1 + max([*reads, *results], default=0)
    dtypes = [dtype_of(type) for type in types]

    def run(which: int, given: dict[int, Any]) -> list[Numbers]:
        slots = [*map(given.get, range(size))]
        programs[which](slots)
        return [slots[slot] for slot in branches[which].yields]

    def choose(condition: Numbers, *values: Any) -> list[Numbers]:
        given = dict(zip(reads, values))
        lanes = [condition, *(given[slot] for slot in varying)]
        if not any(map(is_array, lanes)):
            return run(0 if condition else 1, given)
        condition, *broadcast = np.broadcast_arrays(*lanes)
        merged = [np.empty(condition.shape, dtype) for dtype in dtypes]
        for which, taken in enumerate((condition, ~condition)):
            if taken.any():
                given.update((slot, x[taken]) for slot, x in zip(varying, broadcast))
                for whole, part in zip(merged, run(which, given)):
                    whole[taken] = part
        return merged

    return choose


def _subscript(expr: AffineExpr, loops: Sequence[int], *indices: Numbers) -> Numbers:
    dims: Any = dict(zip(loops, indices))
    return expr.eval(dims, ()) + np.int64(0)  # a new array, even if `expr` is one index


def _load(array: Array, *indices: Numbers) -> Numbers:
    return gather(array, indices)


def _scatter(array: Array, value: Numbers, *indices: Numbers) -> None:
    check_indices(array, indices)
    array[indices] = value


def _store(view: Array, value: Numbers) -> None:
    view[...] = value


class Body:
    """The first slots hold the values of `reads`; other inputs have tables of their own."""

    def __init__(self, model: Structured, machine: Machine):
        self.model, self.machine = model, machine
        check_rank(model.num_loops)
        self.accesses = [Access(map) for map in model.maps]
        outside = captured(model.op)
        self.reads = (*model.operands, *outside)
        self.varies: list[Loops] = [Loops()] * len(self.reads)
        """For each slot, the loops along which its value may change."""
        self.types: dict[int, Attribute] = {}
        self.constants: dict[int, Numbers] = {}
        self.views: dict[int, int] = {}
        """For a slot, the operand whose view in the nest it holds."""
        self.indices: dict[int, int] = {}
        """For a loop, the slot of its index."""
        self.one_at_a_time = False
        """Whether some step cannot take arrays, or has effects whose order can be seen."""
        self._slots = {value: slot for slot, value in enumerate(outside, len(model.operands))}
        self._steps: list[Step] = []

        self.elements = [self._element(n, arg) for n, arg in enumerate(model.body.args)]
        self.yields = self._block(model.body)
        if len(self.yields) > 1:  # one store may change what another is to store
            self.yields = [self._add(_COPY, [y]) if y in self.views else y for y in self.yields]
        self.stores = [self._store(n, y) for n, y in enumerate(self.yields, len(model.inputs))]
        self.targets = [store.arguments[0] for store in self.stores]
        """For each output, the slot for the view of the array to write, or else for that array."""
        self.block_shape = self._new_slot()
        """The slot for the extents of the iterations that run together."""
        self.steps = needed(self._steps, [slot for s in self.stores for slot in s.arguments])
        self.used = {slot for step in self.steps + self.stores for slot in step.arguments}
        self.views = {slot: n for slot, n in self.views.items() if slot in self.used}
        self.indices = {loop: slot for loop, slot in self.indices.items() if slot in self.used}

    def is_viewed(self, operand: int) -> bool:
        """Whether the operand is reached through a view, rather than by computed indices."""
        return self.accesses[operand].is_linear

    def _new_slot(self, varies: Iterable[int] = ()) -> int:
        self.varies.append(Loops(varies))
        return len(self.varies) - 1

    def _add(
        self,
        function: Function,
        arguments: Sequence[int],
        op: Operation | None = None,
        has_effect: bool = False,
    ) -> int:
        result = self._new_slot(loop for slot in arguments for loop in self.varies[slot])
        self._steps.append(Step(op or self.model.op, function, (*arguments,), result, has_effect))
        return result

    def _define(self, value: SSAValue, slot: int) -> int:
        self._slots[value], self.types[slot] = slot, value.type
        # A memref that the body makes could be a view of an output.
        self.one_at_a_time |= isinstance(value.type, MemRefType) or (
            bool(self.varies[slot]) and not is_number(value.type)
        )
        return slot

    def _index(self, loop: int) -> int:
        if loop not in self.indices:
            self.indices[loop] = self._new_slot([loop])
        return self.indices[loop]

    def _slots_of(self, values: Iterable[SSAValue]) -> list[int]:
        return [self._slots[value] for value in values]

    def _subscripts(self, operand: int) -> list[int]:
        slots: list[int] = []
        for expr in self.accesses[operand].map.results:
            loops = sorted(expr.used_dims())
            slots.append(self._add(partial(_subscript, expr, loops), [*map(self._index, loops)]))
        return slots

    def _element(self, operand: int, argument: SSAValue) -> int:
        if self.model.operands[operand].type == argument.type:
            return self._define(argument, operand)
        if not self.is_viewed(operand):
            return self._define(argument, self._add(_load, [operand, *self._subscripts(operand)]))
        slot = self._new_slot(self.accesses[operand].loops)
        self.views[slot] = operand
        return self._define(argument, slot)

    def _store(self, operand: int, value: int) -> Step:
        if self.is_viewed(operand):
            function, arguments = _store, (self._new_slot(self.accesses[operand].loops), value)
        else:
            function, arguments = _scatter, (self._new_slot(), value, *self._subscripts(operand))
        return Step(self.model.op, function, arguments, self._new_slot(), has_effect=True)

    def _block(self, block: Block) -> list[int]:
        """Add the steps of a block; give the slots that it yields."""
        *ops, terminator = block.ops
        for op in ops:
            for result, slot in zip(op.results, self._op(op)):
                self._define(result, slot)
        return self._slots_of(terminator.operands)

    def _op(self, op: Operation) -> list[int]:
        """Add the steps of an op; give the slots of its results."""
        operands = self._slots_of(op.operands)
        if isinstance(op, linalg.ops.IndexOp):
            return [self._index(op.dim.value.data)]
        if isinstance(op, scf.IfOp) and all(map(is_number, op.result_types)):
            return self._unpack(op, self._if(op, operands[0]))
        if op.name in ("tensor.extract", "memref.load"):
            return [self._add(self._watched_load(op), operands, op)]
        if function := scalar_function(op):
            slot = self._add(function, operands, op)
            return self._unpack(op, slot) if len(op.results) > 1 else [slot]
        # Staged by itself, the op overwrites no operand, so steps may be reordered and repeated.
        reads, run = self.machine.stager.of(op, self.machine).alone(op)
        arguments = self._slots_of(reads)
        if op.name == "cf.assert":
            self._add(lambda condition: run(condition.all()), arguments, op, True)
            return []
        if op.name in ("affine.apply", "affine.min", "affine.max"):  # these take arrays too
            return [self._add(lambda *values: run(*values)[0].copy(), arguments, op)]
        has_effect = not is_side_effect_free(op)
        if not (arguments or has_effect) and all(map(is_number, op.result_types)):
            constants = {self._new_slot(): value for value in run()}
            self.constants.update(constants)
            return list(constants)
        self.one_at_a_time |= has_effect or any(self.varies[slot] for slot in arguments)
        return self._unpack(op, self._add(run, arguments, op, has_effect))

    def _watched_load(self, op: Operation) -> Function:
        if (races := self.machine.races) is None:
            return _load
        tensor = not isinstance(op.operands[0].type, MemRefType)

        def load(array: Array, *indices: Numbers) -> Numbers:
            elements = gather(array, indices)
            races.read(op, array, indices, tensor=tensor)
            return elements

        return load

    def _unpack(self, op: Operation, results: int) -> list[int]:
        return [self._add(operator.itemgetter(n), [results]) for n in range(len(op.results))]

    def _if(self, op: scf.IfOp, condition: int) -> int:
        outer = self._steps
        branches: list[Branch] = []
        for region in op.regions:
            self._steps = []
            yields = self._block(region.block) if region.blocks else []
            branches.append(Branch(needed(self._steps, yields), yields))
        self._steps = outer
        reads = [*{slot for branch in branches for slot in branch.inputs}]
        varying = [slot for slot in reads if self.varies[slot] and is_number(self.types[slot])]
        function = branching(branches, reads, varying, op.result_types)
        has_effect = any(step.has_effect for branch in branches for step in branch.steps)
        return self._add(function, [condition, *reads], op, has_effect)
