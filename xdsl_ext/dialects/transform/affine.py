"""Transform ops on `affine.for` nests. MLIR has passes for some, but none of these ops."""

from collections.abc import Iterable, Sequence

from xdsl.dialects.builtin import I64, ArrayAttr, DenseArrayBase, StringAttr, i64
from xdsl.ir import SSAValue
from xdsl.irdl import IRDLOperation, operand_def, prop_def, result_def, traits_def, var_result_def
from xdsl.irdl.declarative_assembly_format import (
    AttributeVariable,
    CustomDirective,
    ParsingState,
    PrintingState,
    irdl_custom_directive,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from xdsl_ext.dialects.transform.base import (
    ChangesPayload,
    Consumes,
    TargetedOp,
    TransformOp,
    transform_op,
)
from xdsl_ext.dialects.transform.syntax import SIGNATURE, strings
from xdsl_ext.dialects.transform.times import Time
from xdsl_ext.dialects.transform.types import ANY_OP, OpHandle


def _integers(values: Iterable[int]) -> DenseArrayBase[I64]:
    return DenseArrayBase.from_list(i64, list(values))


@irdl_custom_directive
class _Lines(CustomDirective):
    """A list of strings, each printed on a line of its own."""

    strings: AttributeVariable

    def parse(self, parser: Parser, state: ParsingState) -> None:
        lines = parser.parse_comma_separated_list(parser.Delimiter.SQUARE, parser.parse_str_literal)
        self.strings.set(state, strings(lines))

    def print(self, printer: Printer, state: PrintingState, op: IRDLOperation) -> None:
        assert isinstance(op, ReorderOp)
        printer.print_string(" [")
        with printer.indented():
            for number, line in enumerate(op.times):
                printer.print_string(",\n" if number else "\n")
                printer.print_string_literal(line.data)
        printer.print_string("\n]")
        state.should_emit_space, state.last_was_punctuation = True, True


@transform_op
class ReorderOp(TransformOp):
    """Runs each statement of some `affine.for` nests at a new time, and builds the loops for that.

    `target` lists nests of one block, in order. `times` has an affine map for each statement, from
    its counters to its time. Iterations run in the lexicographic order of their times, and as
    written where those are equal. A result may be marked `parallel`, and the last ones `unroll` or
    `vector`. [Affine loops](affine-loops.md#any-order-reorder) has the details.

    Consumes `target`. Returns the new outermost loops, and the loops whose bodies are full tiles.
    Fails silenceably, with nothing changed, if the times break a dependence, which it names, or if
    isl gives up.
    """

    name = "transform.affine.reorder"

    target = operand_def(OpHandle)
    times = prop_def(ArrayAttr[StringAttr])
    nests = result_def(OpHandle)
    kernels = result_def(OpHandle)

    traits = traits_def(Consumes("target"), ChangesPayload())

    assembly_format = "$target custom<_Lines>($times)" + SIGNATURE
    custom_directives = (_Lines,)

    def __init__(self, target: SSAValue, times: Sequence[str]):
        super().__init__(
            operands=[target], result_types=[ANY_OP, ANY_OP], properties={"times": strings(times)}
        )

    def verify_(self) -> None:
        for time in self.times:
            try:
                Time.parse(time.data)
            except ValueError as failure:
                raise VerifyException(str(failure)) from None


@transform_op
class TileOp(TransformOp):
    """Tiles each `affine.for`, and the loops in it, with one size for each depth.

    A size of 0 leaves a loop whole. The nest may be imperfect or triangular.

    Consumes `target`. Returns the outermost loops inside a tile, and then the loops over tiles at
    each depth. A loop that would run once is left out. Fails silenceably on a nest in which that
    breaks a dependence, which it names.
    """

    name = "transform.affine.tile"

    target = operand_def(OpHandle)
    sizes = prop_def(DenseArrayBase[I64])
    points = result_def(OpHandle)
    tiles = var_result_def(OpHandle)

    traits = traits_def(Consumes("target"), ChangesPayload())

    assembly_format = "$target $sizes" + SIGNATURE

    def __init__(self, target: SSAValue, sizes: Sequence[int]):
        super().__init__(
            operands=[target],
            result_types=[ANY_OP, [ANY_OP] * len(sizes)],
            properties={"sizes": _integers(sizes)},
        )

    def verify_(self) -> None:
        if min(self.sizes.get_values(), default=-1) < 0:
            raise VerifyException("expects at least one tile size, and none that is negative")
        if len(self.tiles) != len(self.sizes):
            raise VerifyException("expects a result for the points, and one for each tile size")


class _LoopOp(TransformOp):
    """Replaces each loop by others."""

    target = operand_def(OpHandle)
    loops = result_def(OpHandle)

    traits = traits_def(Consumes("target"), ChangesPayload())


@transform_op
class InterchangeOp(_LoopOp):
    """Permutes each `affine.for` and the loops in it. The new loop `n` is the old `order[n]`.

    Statements that lie in fewer loops get loops of their own, before or after.

    Consumes `target`, and returns the new outermost loops. Fails silenceably on a nest in which
    that breaks a dependence, which it names.
    """

    name = "transform.affine.interchange"

    order = prop_def(DenseArrayBase[I64])

    assembly_format = "$target $order" + SIGNATURE

    def __init__(self, target: SSAValue, order: Sequence[int]):
        super().__init__(
            operands=[target], result_types=[ANY_OP], properties={"order": _integers(order)}
        )

    def verify_(self) -> None:
        if sorted(self.order.get_values()) != [*range(len(self.order))]:
            raise VerifyException("expects the order to be a permutation")


@transform_op
class SkewOp(_LoopOp):
    """Adds multiples of the counters around each `affine.for` to its own, the innermost last.

    No iteration moves, but an interchange or a tiling may become legal.

    Consumes `target`, and returns the new loops. Fails silenceably on a loop with fewer
    `affine.for` around it than there are factors.
    """

    name = "transform.affine.skew"

    factors = prop_def(DenseArrayBase[I64])

    assembly_format = "$target $factors" + SIGNATURE

    def __init__(self, target: SSAValue, factors: Sequence[int]):
        super().__init__(
            operands=[target], result_types=[ANY_OP], properties={"factors": _integers(factors)}
        )


@transform_op
class DistributeOp(_LoopOp):
    """Splits each `affine.for` into one for each statement, or each cycle of dependences.

    Consumes `target`, and returns the new loops, in an order that keeps every dependence. Fails
    silenceably on a loop whose statements all lie on one cycle, and names a dependence of it.
    """

    name = "transform.affine.distribute"

    assembly_format = "$target" + SIGNATURE

    def __init__(self, target: SSAValue):
        super().__init__(operands=[target], result_types=[ANY_OP])


@transform_op
class ParallelizeOp(_LoopOp):
    """Turns each `affine.for` into an `affine.parallel`.

    Consumes `target`, and returns the new loops. Fails silenceably on a loop that carries values
    or a dependence, which it names.
    """

    name = "transform.affine.parallelize"

    assembly_format = "$target" + SIGNATURE

    def __init__(self, target: SSAValue):
        super().__init__(operands=[target], result_types=[ANY_OP])


@transform_op
class ScalarReplacementOp(TargetedOp):
    """Inside each op, keeps elements in values rather than in memory, as `affine-scalrep` does.

    A load takes the value that was last stored or loaded, an overwritten store goes, and an element
    that a loop updates becomes one of its `iter_args`. Handles follow a loop that is so replaced.

    It consumes nothing, returns nothing, and never fails.
    """

    name = "transform.affine.scalrep"

    traits = traits_def(ChangesPayload())

    assembly_format = "$target attr-dict `:` type($target)"


@transform_op
class ExpandOp(TargetedOp):
    """In each `affine.for`, gives a scalar that starts anew in every iteration a buffer instead.

    That is a value that an inner loop carries, or an allocation of rank 0. With an element for each
    iteration, it no longer keeps the loops from being distributed or interchanged.

    Consumes nothing, and returns nothing. Handles to the loops that carried values lose them. Fails
    silenceably on a nest with no such scalar whose buffer would be about as small as the others.
    """

    name = "transform.affine.expand"

    traits = traits_def(ChangesPayload())

    assembly_format = "$target attr-dict `:` type($target)"


@transform_op
class PackOp(TargetedOp):
    """Copies what each `affine.for` loads anew in every iteration of the loop around it, once.

    The copy is made before that outer loop, into a buffer that the inner one then reads in order.

    It consumes nothing, and returns nothing. Fails silenceably on a loop that has no such load, or
    no constant bound on its length, or if the outer loop may write what would be copied.
    """

    name = "transform.affine.pack"

    traits = traits_def(ChangesPayload())

    assembly_format = "$target attr-dict `:` type($target)"


@transform_op
class InlineOp(TargetedOp):
    """Replaces each `func.call` by a copy of the body of its function.

    Consumes `target`, and returns nothing. Fails silenceably on a call of a function that has no
    body, is marked `no_inline`, or may call itself.
    """

    name = "transform.func.inline"

    traits = traits_def(Consumes("target"), ChangesPayload())

    assembly_format = "$target attr-dict `:` type($target)"
