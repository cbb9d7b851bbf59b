"""Building a nest of `scf.for` that carries values from the outermost loop to the innermost."""

from collections.abc import Sequence

from xdsl.dialects import scf
from xdsl.dialects.builtin import IndexType
from xdsl.ir import Block, SSAValue
from xdsl.rewriter import InsertPoint

from xdsl_ext.analysis.indices import Range
from xdsl_ext.rewrites.indices import IndexBuilder


class ForNest:
    """Inserts the loops. Fill the innermost through `inside`, then `close` them."""

    def __init__(self, builder: IndexBuilder, ranges: Sequence[Range], inits: Sequence[SSAValue]):
        self.loops: list[scf.ForOp] = []
        self.inside, self.carried = builder, inits
        bounds = [[builder.value(b) for b in (r.lower, r.upper, r.step)] for r in ranges]
        for lower, upper, step in bounds:
            body = Block(arg_types=[IndexType(), *(value.type for value in inits)])
            self.loops.append(self.inside.insert(scf.ForOp(lower, upper, step, self.carried, body)))
            self.inside, self.carried = self.inside.at(InsertPoint.at_end(body)), body.args[1:]
        self.variables = [loop.body.block.args[0] for loop in self.loops]

    def close(self, results: Sequence[SSAValue]) -> Sequence[SSAValue]:
        """Yield the next carried values, and return the results of the whole nest."""
        for loop in reversed(self.loops):
            self.inside.at(InsertPoint.at_end(loop.body.block)).insert(scf.YieldOp(*results))
            results = loop.results
        return results
