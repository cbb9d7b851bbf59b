"""What every pass of this package guarantees."""

from abc import abstractmethod
from dataclasses import dataclass, fields
from typing import Self

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.utils.arg_spec import ArgSpec

from xdsl_ext.analysis.dominance import behind_cycles, check_dominance
from xdsl_ext.compat.snapshot import restoring
from xdsl_ext.diagnostics import DiagnosticError, op_error

# The ways in which MLIR lets a flag be set, where xDSL knows only `=true` and `=false`.
_FLAGS: dict[tuple[object, ...], bool] = {
    **dict.fromkeys([(), (1,), ("True",), ("TRUE",)], True),
    **dict.fromkeys([(0,), ("False",), ("FALSE",)], False),
}


@dataclass(frozen=True)
class Pass(ModulePass):
    """A pass that leaves every use dominated by its definition, or else the module as it was."""

    @abstractmethod
    def run(self, ctx: Context, module: ModuleOp) -> None: ...

    @classmethod
    def from_spec(cls, spec: ArgSpec) -> Self:
        options = dict(spec.normalize_parameter_names().parameters)
        for flag in (field.name for field in fields(cls) if field.type is bool):
            if flag in options and options[flag] in _FLAGS:
                options[flag] = (_FLAGS[options[flag]],)
        return super().from_spec(ArgSpec(spec.name, options))

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if blocked := behind_cycles(op):
            first = next(inner for inner in op.walk() if inner in blocked)
            raise DiagnosticError(op_error(first, "depends on a cycle of values"))
        with restoring(op):
            self.run(ctx, op)
            check_dominance(op)
