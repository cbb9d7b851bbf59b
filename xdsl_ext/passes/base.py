"""What every pass of this package guarantees."""

from abc import abstractmethod
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from xdsl_ext.analysis.dominance import check_dominance
from xdsl_ext.compat.snapshot import restoring


@dataclass(frozen=True)
class Pass(ModulePass):
    """A pass that leaves every use dominated by its definition, or else the module as it was."""

    @abstractmethod
    def run(self, ctx: Context, module: ModuleOp) -> None: ...

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        with restoring(op):
            self.run(ctx, op)
            check_dominance(op)
