"""Which ops take part in fusion."""

from dataclasses import dataclass

from xdsl.dialects.linalg.ops import FillOp
from xdsl.ir import Block, Operation

from xdsl_ext.dialects.linalg import GenericOp, ReduceOp
from xdsl_ext.dialects.linalg.model import Structured
from xdsl_ext.rewrites.refusal import Refusal


@dataclass(frozen=True)
class Options:
    named: bool = False
    """Whether named ops take part, apart from fills, contractions, convolutions and poolings."""
    multi_use: bool = False
    """Whether a producer with other users is fused, so that the fused op gives its results too."""

    def admits(self, model: Structured) -> bool:
        return isinstance(model.op, GenericOp) or (self.named and _is_simple(model))

    def check(self, model: Structured, role: str) -> None:
        if not self.admits(model):
            hint = ", which takes the option 'fuse-named'" if _is_simple(model) else ""
            raise Refusal(model.op, f"the {role} is a '{model.op.name}'{hint}")


def on_tensors(op: Operation | Block) -> Structured | None:
    """The model of a structured op on tensors; None for anything else."""
    model = Structured.of(op)
    return model if model is not None and model.on_tensors else None


def is_contraction(model: Structured) -> bool:
    """Whether a named op is one that libraries and schedules look for, such as a matmul."""
    return bool(model.reduction_loops) and not isinstance(model.op, GenericOp | ReduceOp)


def _is_simple(model: Structured) -> bool:
    return not is_contraction(model) and not isinstance(model.op, FillOp)
