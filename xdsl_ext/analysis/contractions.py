"""The role of each loop of a contraction or a convolution, read off the indexing maps.

The body is not looked at, so a pooling op is a convolution here. Each role lists its loops in
increasing order, and a loop that fits no role is left out.
"""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple, TypeAlias

from xdsl.ir.affine import AffineDimExpr, AffineMap

from xdsl_ext.analysis.indices import as_linear
from xdsl_ext.dialects.linalg.model import Structured

Loops: TypeAlias = tuple[int, ...]


class ContractionDims(NamedTuple):
    """`C[batch, m, n] += A[batch, m, k] * B[batch, k, n]`, with the axes in any order."""

    batch: Loops
    m: Loops
    n: Loops
    k: Loops


class ConvolutionDims(NamedTuple):
    """`O[b, image, oc, depth] += I[b, image + filter, ic, depth] * K[filter, ic, oc, depth]`."""

    batch: Loops
    output_image: Loops
    output_channel: Loops
    filter_loop: Loops
    """The one role that is not sorted: each slides with the image loop at the same position."""
    input_channel: Loops
    depth: Loops
    strides: tuple[int, ...]
    """The factor of each image loop in the input's index."""
    dilations: tuple[int, ...]
    """Likewise, of each filter loop."""


def contraction_dims(model: Structured) -> ContractionDims | None:
    """None unless the op has two inputs and one output."""
    if (len(model.inputs), len(model.outputs)) != (2, 1):
        return None
    a, b, c = map(_plain_loops, model.maps)
    reduced = set(model.reduction_loops)
    c -= reduced
    return ContractionDims(*map(_sorted, (a & b & c, a & c - b, b & c - a, a & b & reduced)))


def convolution_dims(model: Structured) -> ConvolutionDims | None:
    """None unless the op has two inputs and one output, and a window slides over the first."""
    if (len(model.inputs), len(model.outputs)) != (2, 1):
        return None
    image, filter, output = map(_plain_loops, model.maps)
    reduced = set(model.reduction_loops)
    output -= reduced
    factors: dict[int, int] = {}
    partners: dict[int, int] = {}
    once = _used_once(model.maps[0])
    for linear in map(as_linear, model.maps[0].results):
        if (
            linear
            and len(linear.factors) == 2
            and not linear.constant
            and once >= {*linear.factors}
        ):
            first, second = linear.factors
            factors |= linear.factors
            partners |= {first: second, second: first}
    if not (positions := _sorted(output & factors.keys())):
        return None
    offsets = tuple(partners[loop] for loop in positions if partners[loop] in filter & reduced)
    return ConvolutionDims(
        batch=_sorted(image & output - filter),
        output_image=positions,
        output_channel=_sorted(filter & output - image),
        filter_loop=offsets,
        input_channel=_sorted(image & filter & reduced),
        depth=_sorted(image & filter & output),
        strides=tuple(factors[loop] for loop in positions),
        dilations=tuple(factors[loop] for loop in offsets),
    )


def _used_once(map: AffineMap) -> set[int]:
    uses = Counter(loop for index in map.results for loop in index.used_dims())
    return {loop for loop, count in uses.items() if count == 1}


def _plain_loops(map: AffineMap) -> set[int]:
    """The loops that index one axis on their own, and no other."""
    plain = {index.position for index in map.results if isinstance(index, AffineDimExpr)}
    return plain & _used_once(map)


def _sorted(loops: Iterable[int]) -> Loops:
    return tuple(sorted(loops))
