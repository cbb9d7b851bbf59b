"""Multi-use fusion of a producer with many users.

Its first user takes it in, the second takes in that op, and so on. Since each of those steps would
copy all the bodies so far, a long run of them is planned as one group, of which the last user is
the consumer.
"""

from itertools import islice

from xdsl.ir import Operation
from xdsl.ir.affine import AffineMap

from xdsl_ext.analysis.effects import effects
from xdsl_ext.dialects.linalg.model import Structured
from xdsl_ext.rewrites.elementwise.access import accesses
from xdsl_ext.rewrites.elementwise.group import FusionGroup, Options, on_tensors, producer_iteration

MANY = 8


def group_of_users(consumer: Structured, options: Options) -> FusionGroup | None:
    """A producer of `consumer` that has many users, with as many of them as follow in a row."""
    for value in consumer.inputs if options.multi_use else ():
        producer = on_tensors(value.owner) if any(islice(value.uses, MANY, None)) else None
        if not producer or producer.reduction_loops or not options.admits(producer):
            continue
        if len(users := _first_users(producer, options)) > MANY:
            last, to_producer = users.pop()
            siblings = [(user, _inverse(loops).compose(to_producer)) for user, loops in users]
            if producer.op in (group := FusionGroup(last, options, siblings)).members:
                return group
    return None


def _first_users(producer: Structured, options: Options) -> list[tuple[Structured, AffineMap]]:
    """Each with the producer's indices from its own, up to an op that they could not move past."""
    users: list[tuple[Structured, AffineMap]] = []
    moving: set[object] = {producer.op}
    op: Operation | None = producer.op
    while op := op.next_op:
        if moving.isdisjoint(value.owner for inner in op.walk() for value in inner.operands):
            continue
        user = on_tensors(op)
        if not user or user.reduction_loops or not options.admits(user) or effects(op):
            break
        reads = [read for read in accesses(user) if read.value.owner is producer.op]
        iterations = {producer_iteration(producer, read) for read in reads}
        if len(iterations) != 1 or not _is_permutation(loops := iterations.pop()):
            break
        users.append((user, loops))
        moving.add(op)
    return users


def _is_permutation(loops: AffineMap) -> bool:
    return len(loops.results) == loops.num_dims and loops.is_projected_permutation()


def _inverse(loops: AffineMap) -> AffineMap:
    inverse = loops.inverse_permutation()
    assert inverse is not None
    return inverse
