"""isl with a limit on its work, and the few measures of sets that it lacks."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from functools import reduce
from math import prod
from typing import TypeVar

import islpy as isl

CONTEXT = isl.Context()
PARAM, IN, OUT, SET = isl.dim_type.param, isl.dim_type.in_, isl.dim_type.out, isl.dim_type.set

OPERATIONS = 20_000
"""How many of isl's elementary steps one query may take. Each step costs more than the last."""
NOMINAL = 100
"""The trip count that estimates assume where only a run can tell."""

Item = TypeVar("Item")
T = TypeVar("T", isl.Set, isl.Map)


class Unsupported(Exception):
    """The sets cannot express a nest, or affine ops cannot express the sets. It says why."""


@contextmanager
def bounded_work(scale: int = 1) -> Generator[None]:
    """Raise `Unsupported` if isl gives up, or takes too many steps, in the `with` block."""
    around = CONTEXT.get_max_operations()
    CONTEXT.reset_operations()
    CONTEXT.set_max_operations(OPERATIONS * scale)
    try:
        yield
    except isl.Error as failure:
        raise Unsupported("the integer sets are too complex for isl to decide") from failure
    finally:
        CONTEXT.set_max_operations(around)


def budgeted(items: Iterable[Item]) -> Iterator[Item]:
    """Give the work on each item, and that which follows, the full limit of `bounded_work`."""
    for item in items:
        CONTEXT.reset_operations()
        yield item
    CONTEXT.reset_operations()


def universe(rank: int) -> isl.Set:
    return isl.Set.universe(isl.Space.set_alloc(CONTEXT, 0, rank))


def union(parts: Iterable[T]) -> T:
    """The union of at least one part."""
    return reduce(lambda a, b: a.union(b).coalesce(), budgeted(parts))


def empty_map(a: isl.Set, b: isl.Set) -> isl.Map:
    """The empty relation between the spaces of two sets."""
    return isl.Map.empty(isl.Map.from_domain_and_range(a, b).get_space())


def coordinate(of: isl.Set, dim: int) -> isl.Aff:
    return isl.Aff.var_on_domain(isl.LocalSpace.from_space(of.get_space()), SET, dim)


def by_level(times: isl.Set) -> isl.Map:
    """The last coordinate of each point, given those before it."""
    return isl.Map.from_range(times).move_dims(IN, 0, OUT, 0, times.dim(SET) - 1)


def parameters(of: isl.Aff | isl.PwAff) -> list[str]:
    """The names of the parameters that a function depends on."""
    names = of.get_space().get_var_dict(PARAM)
    return [name for name, (_, at) in names.items() if of.involves_dims(PARAM, at, 1)]


def to_int(value: isl.Val) -> int:
    """isl prints the number, which counts as work, and past the limit silently prints nothing."""
    if not (digits := value.to_str()):
        raise isl.Error("maximal number of operations exceeded")
    return int(digits)


def integer(value: isl.Val) -> int | None:
    """None for an infinity, and for the extreme of an empty set."""
    return to_int(value) if value.is_int() else None


def only_piece(function: isl.PwAff) -> isl.Aff | None:
    pieces = function.coalesce().get_pieces()
    return pieces[0][1] if len(pieces) == 1 else None


def widths(differences: isl.Set) -> list[int | None]:
    """For each dimension, one more than the largest difference when those before it are 0."""
    found: list[int | None] = []
    for dim in range(differences.dim(SET)):
        largest = integer(differences.dim_max_val(dim))
        found.append(None if largest is None else largest + 1)
        differences = differences.fix_val(SET, dim, isl.Val.zero(CONTEXT))
    return found


def extents(relation: isl.Map) -> list[int]:
    """About how many values each output takes, given the input and the outputs before it."""
    if relation.is_empty():
        return [0] * relation.dim(OUT)
    differences = relation.reverse().apply_range(relation).deltas()
    return [
        NOMINAL if width is None else -(-width // to_int(differences.get_stride(dim)))
        for dim, width in enumerate(widths(differences))
    ]


def size(points: isl.Set) -> int:
    """About how many points there are: those of a box around them."""
    return prod(extents(isl.Map.from_range(points)))
