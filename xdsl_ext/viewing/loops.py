"""The loop view: a payload as loops, allocations, and one line for each op that does work."""

from collections.abc import Generator, Sequence
from contextlib import contextmanager
from textwrap import wrap
from typing import NamedTuple

from xdsl.dialects import affine, arith, func, memref, scf, tensor, ub, vector
from xdsl.dialects.builtin import ModuleOp, ShapedType, TensorType, VectorType
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.traits import IsTerminator

from xdsl_ext.analysis.effects import ALLOC, FREE, READ, declared_effects
from xdsl_ext.analysis.indices import Range, range_of, read
from xdsl_ext.analysis.indices.algebra import Node, evaluate
from xdsl_ext.analysis.slices import ONE
from xdsl_ext.dialects.interfaces import DestinationStyle, LoopLike, is_buffer, lookup
from xdsl_ext.dialects.linalg.model import Structured
from xdsl_ext.dialects.tensor import GenerateOp
from xdsl_ext.dialects.vector import MaskOp, ShapeCastOp
from xdsl_ext.viewing.expressions import (
    WIDTH,
    Binding,
    Expression,
    Spelling,
    constant,
    index_of,
    spell_shape,
    spell_type,
    title,
)
from xdsl_ext.viewing.places import Place, is_slice, is_store, place_of
from xdsl_ext.viewing.updates import WRAPPERS, Updates, block_of, uses_of

_HEADER_WIDTH = 96


class Line(NamedTuple):
    depth: int
    text: str
    mark: str = ""
    """The extents of a structured op, or the shape of the vectors."""

    def __str__(self) -> str:
        return "  " * self.depth + self.text + f"  # {self.mark}" * bool(self.mark)


def loop_view(root: Operation) -> str:
    return "".join(f"{line}\n" for line in View(root).lines)


class View:
    """Leaves out schedules. Constants, indices and slices are spelled where they are used."""

    def __init__(self, root: Operation) -> None:
        self.lines: list[Line] = []
        self.spelling, self._updates = Spelling(), Updates(root)
        self._depth = 0
        self._vectors: dict[SSAValue, VectorType] = {}
        """The largest vector in each expression."""
        self._blank: set[SSAValue] = set()
        """The arrays that hold nothing yet."""
        self._latest: tuple[SSAValue, str] | None = None
        """The value that the last line names, and its expression."""
        self._epochs: dict[Operation, int] = {}
        """How many ops that may write come before each, in its block."""
        self._block(root.body.block) if isinstance(root, ModuleOp) else self._op(root)

    def _block(self, block: Block) -> None:
        epoch = 0
        for op in block.ops:
            for inner in op.regions[0].ops if isinstance(op, WRAPPERS) else ():
                self._epochs[inner] = epoch
            self._epochs[op] = epoch
            epoch += not _only_reads(op)
        for op in block.ops:
            self._op(op)

    def _op(self, op: Operation) -> None:
        loop, model = lookup(op, LoopLike), Structured.of(op)
        if is_schedule(op) or self._spelled_at_uses(op):
            return
        if isinstance(op, WRAPPERS):
            self._unwrap(op)
        elif isinstance(op, func.FuncOp):
            self._function(op)
        elif loop and (bounds := loop.bounds(op)) is not None:
            self._loop(op, loop, len(bounds))
        elif model:
            self._structured(model)
        elif op.regions and not isinstance(op, tensor.PadOp | GenerateOp):
            self._regions(op)
        elif place := place_of(op):
            self._store(op, place) if is_store(op) else self._load(op, place)
        elif op.has_trait(IsTerminator, value_if_unregistered=False):
            self._terminator(op)
        elif style := lookup(op, DestinationStyle):
            inits = style.inits(op)
            inputs = [operand for operand in op.operands if operand not in inits]
            self._assign(op, self._targets(op, inits), self.spelling.call(op, inputs).text)
        else:
            self._other(op)

    def _line(self, text: str, mark: str = "") -> None:
        self.lines.append(Line(self._depth, text, mark))
        self._latest = None

    def _assign(self, op: Operation, targets: str, expression: str, mark: str = "") -> None:
        self._line(f"{targets} = " * bool(targets) + expression, mark)
        if len(op.results) == 1:
            self._latest = op.results[0], expression

    def _move(self, value: SSAValue, target: str, mark: str) -> None:
        """If the last line has named the value for this alone, it gets the target instead."""
        if target == (text := self.spelling[value].text):
            return
        if self._latest and self._latest[0] is value and len(uses_of(value)) == 1:
            text, mark = self._latest[1], self.lines.pop().mark
        self._line(f"{target} = {text}", mark)

    @contextmanager
    def _indented(self) -> Generator[None]:
        self._depth += 1
        yield
        self._depth -= 1

    def _name(self, value: SSAValue, like: SSAValue | None = None) -> str:
        self._updates.owned.add(value)
        return self.spelling.name(value, "v" if isinstance(value.type, VectorType) else "t", like)

    def _declare(self, value: SSAValue, like: SSAValue | None = None) -> str:
        """A new array has its type beside its name."""
        is_array = isinstance(value.type, TensorType) or is_buffer(value)
        return self._name(value, like) + f": {spell_type(value.type)}" * is_array

    def _vector_mark(self, op: Operation, *also: SSAValue) -> str:
        largest = self._largest_vector([*op.results, *also])
        masked = "masked " * isinstance(op.parent_op(), MaskOp)
        return f"{masked}vector {spell_shape(largest.get_shape())}".rstrip() if largest else ""

    def _largest_vector(self, values: Sequence[SSAValue]) -> VectorType | None:
        types = (self._vectors.get(value, value.type) for value in values)
        vectors = (type for type in types if isinstance(type, VectorType))
        return max(vectors, key=lambda type: type.element_count(), default=None)

    def _spelled_at_uses(self, op: Operation) -> bool:
        """Whether the op needs no line: it gives a number, an index, or an array without work."""
        spelling = self.spelling
        if (number := constant(op)) is not None:
            spelling.expressions[op.results[0]] = Expression(number)
        elif isinstance(op, tensor.EmptyOp | ub.PoisonOp):
            spelling.expressions[op.results[0]] = Expression(title(op))
            self._blank.add(op.results[0])
        elif _keeps_elements(op):
            if op.operands[0] in self._blank:
                self._blank.add(op.results[0])
            spelling.same(op.results[0], op.operands[0])
            if self._updates.may_overwrite(op.operands[0], op):
                self._updates.take_over(op.results[0], op.operands[0])
            else:
                self._updates.mentions(op.results[0], op.operands[0])
        elif (index := index_of(op)) is not None:
            spelling.expressions[op.results[0]] = spelled = spelling.index(index)
            atom = index.atom
            is_clamp = isinstance(atom, Node) and atom.kind in ("min", "max")
            if atom and is_clamp and not spelling.is_named(atom):
                self._line(f"{spelling.name_index(op.results[0], atom)} = {spelled.text}")
            elif len(spelled.text) > WIDTH:
                self._line(f"{spelling.name(op.results[0])} = {spelled.text}")
        else:
            return False
        return True

    def _define(self, op: Operation, expression: Expression) -> None:
        """An expression goes into that of its only user, unless a write lies between them."""
        users = [user for result in op.results for user in uses_of(result)]
        if (
            len(op.results) == len(users) == 1
            and len(expression.text) <= WIDTH
            and (is_slice(op) or not _is_array(op.results[0]))
            and _only_reads(op)
            and block_of(users[0]) is block_of(op)
            and self._epochs.get(users[0]) == self._epochs.get(op, -1)
        ):
            self.spelling.expressions[result := op.results[0]] = expression
            self._updates.mentions(result, *op.operands)
            if largest := self._largest_vector([result, *op.operands]):
                self._vectors[result] = largest
            return
        names = ", ".join(map(self._declare, op.results))
        self._assign(op, names, expression.text, self._vector_mark(op, *op.operands))

    def _load(self, op: Operation, place: Place) -> None:
        place = self.spelling.resolve(place)
        if not is_slice(op):
            return self._define(op, self.spelling.place(place))
        (result,) = op.results
        self.spelling.places[result] = place
        self.spelling.expressions[result] = self.spelling.place(place)
        self._updates.mentions(result, op.operands[0])
        if op.operands[0] in self._blank:
            self._blank.add(result)
        if self._updates.is_put_back(op):
            self._updates.owned.add(result)

    def _store(self, op: Operation, place: Place) -> None:
        spelling, (part, array) = self.spelling, op.operands[:2]
        if op.results:
            self._carry(array, op.results[0], op)
            place = Place(op.results[0], place.spans, place.dims)
        self._move(part, spelling.place(spelling.resolve(place)).text, self._vector_mark(op, part))

    def _overwrite(self, old: SSAValue, new: SSAValue, op: Operation) -> bool:
        if may := self._updates.may_overwrite(old, op):
            self.spelling.same(new, old)
            self._updates.take_over(new, old)
        return may

    def _carry(
        self, old: SSAValue, new: SSAValue, op: Operation, like: SSAValue | None = None
    ) -> None:
        """`new` starts as `old`, and is then changed."""
        if self._overwrite(old, new, op):
            return
        if old in self._blank:
            self._line(f"allocate {self._declare(new, like)}")
        else:
            start = self.spelling[old].text
            self._line(f"{self._declare(new, like)} = {start}", self._vector_mark(op, old, new))

    def _targets(self, op: Operation, inits: Sequence[SSAValue]) -> str:
        targets = [
            self.spelling[new].text if self._overwrite(old, new, op) else self._declare(new)
            for old, new in zip(inits, op.results)
        ]
        return ", ".join(targets) or self.spelling.all(inits)

    def _structured(self, model: Structured) -> None:
        op, mark, count = model.op, spell_shape(model.static_extents), len(model.inputs)
        targets = self._targets(op, model.outputs)
        if _accumulates(model) and targets == self.spelling.all(model.outputs):
            return self._line(f"{targets} += {self.spelling.call(op, model.inputs).text}", mark)
        operands = [x for n, x in enumerate(model.operands) if n < count or model.reads(n)]
        self._assign(op, targets, self.spelling.call(op, operands).text, mark)

    def _other(self, op: Operation) -> None:
        kinds = {effect.kind for effect in declared_effects(op) or ()}
        if kinds == {FREE}:
            return
        if ALLOC in kinds and len(op.results) == 1 and not any(map(_is_array, op.operands)):
            self._line(f"allocate {self._declare(op.results[0])}")
        elif isinstance(op, memref.GlobalOp):
            self._line(f"global @{op.sym_name.data}: {spell_type(op.type)}")
        elif isinstance(op, arith.ConstantOp):
            self._line(f"{self._declare(op.result)} = constant", self._vector_mark(op))
        else:
            self._define(op, self.spelling.call(op, op.operands))

    def _unwrap(self, op: Operation) -> None:
        *inner, last = [*op.regions[0].ops] or [op]
        for each in inner if isinstance(op, MaskOp) else op.regions[0].ops:
            self._op(each)
        for result, value in zip(op.results, last.operands):
            self.spelling.same(result, value)
            if value in self._updates.owned:
                self._updates.take_over(result, value)
            else:
                self._updates.mentions(result, value)

    def _function(self, op: func.FuncOp) -> None:
        with self.spelling.scope():
            if op.is_declaration:
                types = ", ".join(map(spell_type, op.function_type.inputs))
                return self._line(f"func @{op.sym_name.data}({types})")
            names = (self.spelling.name(arg, f"arg{arg.index}") for arg in op.args)
            listed = ",\n".join(f"{n}: {spell_type(arg.type)}" for n, arg in zip(names, op.args))
            header = f"func @{op.sym_name.data}({listed}):".replace(" ", "\0")
            for text in wrap(
                header, _HEADER_WIDTH, subsequent_indent="    ", break_long_words=False
            ):
                self._line(text.replace("\0", " "))
            self._region(op.body)

    def _loop(self, op: Operation, loop: LoopLike, rank: int) -> None:
        body, count = op.regions[0].block, len(op.results) * loop.has_iter_args
        carried, inits = body.args[rank:], op.operands[len(op.operands) - count :]
        for init, argument, result in zip(inits, carried, op.results):
            self._carry(init, result, op, like=result if result.name_hint else argument)
            self.spelling.same(argument, result)
            self._updates.owned.add(argument)
            if loop.is_parallel and init in self._blank:
                self._blank.add(argument)
        names = "" if loop.has_iter_args else ", ".join(map(self._declare, op.results))
        with self.spelling.scope():
            ranges = [self._range(variable, range_of(variable)) for variable in body.args[:rank]]
            kind = "parallel for" if loop.is_parallel else "for"
            self._line(f"{names} = " * bool(names) + f"{kind} {', '.join(ranges)}:")
            self._region(op.regions[0])

    def _range(self, variable: SSAValue, range: Range | None) -> str:
        assert range is not None
        lower, upper, step = map(self.spelling.index, (range.lower, range.upper, range.step))
        name = self.spelling.name_variable(variable)
        return (
            f"{name} in {lower.at(Binding.PRODUCT)}..{upper.at(Binding.PRODUCT)}"
            + f" step {step.text}" * (range.step != ONE)
        )

    def _regions(self, op: Operation) -> None:
        """Any other op with regions."""
        header = self.spelling.call(op, op.operands).text if op.operands else title(op)
        if isinstance(op, scf.IfOp):
            header = f"if {self.spelling[op.cond].text}"
        elif isinstance(op, affine.IfOp):
            header = f"if {' and '.join(self._constraints(op)) or 'true'}"
        names = ", ".join(map(self._declare, op.results))
        header = f"{names} = " * bool(names) + header
        for region in (region for region in op.regions if region.blocks):
            with self.spelling.scope():
                arguments = ", ".join(map(self._name, region.blocks[0].args))
                self._line(header + f" with {arguments}" * bool(arguments) + ":")
                self._region(region)
            header = "else" if isinstance(op, scf.IfOp | affine.IfOp) else "region"

    def _constraints(self, op: affine.IfOp) -> list[str]:
        condition, operands = op.condition.data, [*map(read, op.operands)]
        dims, symbols = operands[: condition.num_dims], operands[condition.num_dims :]
        return [
            self.spelling.comparison(evaluate(each.lhs - each.rhs, dims, symbols), each.kind.value)
            for each in condition.constraints
        ]

    def _region(self, region: Region) -> None:
        for number, block in enumerate(region.blocks):
            if number:
                self._line(
                    f"block {number}({', '.join(self.spelling[x].text for x in block.args)}):"
                )
            with self._indented():
                self._block(block)

    def _terminator(self, op: Operation) -> None:
        spelling, parent = self.spelling, op.parent_op()
        loop = lookup(parent, LoopLike)
        if parent and loop and loop.has_iter_args and loop.bounds(parent) is not None:
            return self._next_iteration(op)
        if op.successors and parent:
            targets = [
                str(each.parent.get_block_index(each)) for each in op.successors if each.parent
            ]
            self._line(f"{spelling.call(op, op.operands).text} to block {' or '.join(targets)}")
        elif op.operands:
            self._line(
                f"{title(op)} {spelling.all(op.operands)}", self._vector_mark(op, *op.operands)
            )

    def _next_iteration(self, op: Operation) -> None:
        """One line for each value that changes, or one for all if they read each other."""
        assert op.parent is not None
        spelling, carried = self.spelling, op.parent.args[len(op.parent.args) - len(op.operands) :]
        pairs = [
            (old, new) for old, new in zip(carried, op.operands) if spelling[old] != spelling[new]
        ]
        changed = {spelling[old].text for old, _ in pairs}
        is_joint = any(
            changed & {spelling[x].text for x in self._updates.sources(new)} - {spelling[old].text}
            for old, new in pairs
        )
        if is_joint:
            old, new = zip(*pairs)
            self._line(f"{spelling.all(old)} = {spelling.all(new)}", self._vector_mark(op, *new))
        for old, new in () if is_joint else pairs:
            self._move(new, spelling[old].text, self._vector_mark(op, new))


def _keeps_elements(op: Operation) -> bool:
    """Whether it gives its operand another type and no more."""
    if isinstance(op, ShapeCastOp | vector.ExtractOp | vector.BroadcastOp):
        old, new = op.operands[0].type, op.results[0].type
        if isinstance(old, VectorType) and isinstance(new, VectorType):
            return old.element_count() == new.element_count()
    return isinstance(op, tensor.CastOp | memref.CastOp)


def _accumulates(model: Structured) -> bool:
    """Whether it is a named op that adds to its one output."""
    total = model.yielded[0].owner if len(model.yielded) == 1 else None
    is_sum = (
        isinstance(total, arith.AddfOp | arith.AddiOp) and model.body.args[-1] in total.operands
    )
    return is_sum and "{" not in title(model.op)


def _is_array(value: SSAValue) -> bool:
    return isinstance(value.type, ShapedType) and not isinstance(value.type, VectorType)


def _only_reads(op: Operation) -> bool:
    """An op with loops or branches inside counts as a write, which saves looking into it."""
    if isinstance(op, WRAPPERS):
        return all(map(_only_reads, op.regions[0].ops))
    effects = declared_effects(op)
    is_plain = not op.regions or Structured.of(op) is not None
    return is_plain and effects is not None and all(effect.kind is READ for effect in effects)


def is_schedule(op: Operation) -> bool:
    if isinstance(op, ModuleOp):
        return bool(op.ops) and all(map(is_schedule, op.ops))
    return op.dialect_name() == "transform"
