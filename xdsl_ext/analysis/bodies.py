"""The shapes of scalar body that a schedule can ask for. They say nothing of what is legal."""

from xdsl.dialects.builtin import AnyFloat, IndexType, IntegerType
from xdsl.ir import Operation, SSAValue

from xdsl_ext.analysis.dominance import outside_uses
from xdsl_ext.analysis.effects import is_pure
from xdsl_ext.dialects.interfaces import ShapeQuery, lookup
from xdsl_ext.dialects.linalg.model import Structured


def is_elementwise(model: Structured) -> bool:
    """Whether each element of an output is a pure function of scalars, and is written once."""
    return (
        not model.reduction_loops
        and all(map.is_projected_permutation(allow_zero_in_results=True) for map in model.maps)
        and all(len(m.results) == len(m.used_dims()) == m.num_dims for m in model.output_maps)
        and all(map(_is_scalar, list(model.body.ops)[:-1]))
    )


def _is_scalar(op: Operation) -> bool:
    scalars = (isinstance(type, IntegerType | IndexType | AnyFloat) for type in op.result_types)
    return all(scalars) and is_pure(op) and not op.regions and not lookup(op, ShapeQuery)


def reducing_op(model: Structured, output: int) -> Operation | None:
    """The one op that combines an old element with a value that depends on no output."""
    olds = model.body.args[len(model.inputs) :]
    op = _binary(new := model.yielded[output])
    use = olds[output].get_unique_use()
    if op is None or use is None or use.operation is not op or not new.has_one_use():
        return None
    dependent: set[SSAValue] = set(olds)
    for each in model.body.ops:
        if any(value in dependent for _, value in outside_uses(each)):
            dependent.update(each.results)
    return op if is_pure(op) and op.operands[1 - use.index] not in dependent else None


def contraction_ops(model: Structured) -> tuple[Operation, Operation] | None:
    """`a` and `b` of a body `b(a(x, y), old)`, up to unary ops and the order of operands."""
    if (len(model.inputs), len(model.outputs)) != (2, 1):
        return None
    *factors, old = model.body.args
    if (outer := _binary(_source(model.yielded[0]))) is None:
        return None
    terms = [term for term in map(_source, outer.operands) if term is not old]
    if len(terms) != 1 or (inner := _binary(terms[0])) is None:
        return None
    return (inner, outer) if set(map(_source, inner.operands)) == set(factors) else None


def _binary(value: SSAValue) -> Operation | None:
    op = value.owner
    is_binary = isinstance(op, Operation) and (len(op.operands), len(op.results)) == (2, 1)
    return op if is_binary and isinstance(op, Operation) else None


def _source(value: SSAValue) -> SSAValue:
    """The value from which pure unary ops, such as casts, make this one."""
    while isinstance(op := value.owner, Operation) and len(op.operands) == 1 and is_pure(op):
        value = op.operands[0]
    return value
