"""One-shot bufferisation: from tensors to memrefs, in place wherever no later reader can tell.

Each function goes through three stages, in each of which the rule of every op has its turn:

- `liveness`, last op first: what is read of each tensor, and where it is bound for;
- `planner`, first op first: which view of which buffer holds each tensor;
- `emitter`: the new ops. Then `deallocation` frees each buffer where it dies.

Only the last stage changes the IR.
"""

from xdsl.ir import Operation

from xdsl_ext.rewrites.bufferization.options import Options
from xdsl_ext.rewrites.bufferization.program import Program

__all__ = ["Options", "Program", "bufferize"]


def bufferize(root: Operation, options: Options) -> None:
    """Bufferise a module or a function in place, or raise a `Refusal` and change nothing."""
    Program(root, options).apply()
