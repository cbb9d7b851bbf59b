"""Finding the functions to run."""

from typing import NamedTuple

from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.dialects.func import FuncOp

from xdsl_ext.diagnostics import DiagnosticError, error


class Entry(NamedTuple):
    """A function with a body, and the module whose symbols it sees."""

    module: ModuleOp
    op: FuncOp

    @property
    def is_public(self) -> bool:
        return self.op.sym_visibility in (None, StringAttr("public"))


def functions(root: ModuleOp) -> dict[str, Entry]:
    """By name. In nested modules a name may recur: the second `f` is called `f#2`."""
    found: dict[str, Entry] = {}
    for module in (op for op in root.walk() if isinstance(op, ModuleOp)):
        for op in module.ops:
            if isinstance(op, FuncOp) and not op.is_declaration:
                name, count = op.sym_name.data, 1
                while name in found:
                    count += 1
                    name = f"{op.sym_name.data}#{count}"
                found[name] = Entry(module, op)
    return found


def select(root: ModuleOp, name: str | None) -> dict[str, Entry]:
    """The function of this name, or else every public one."""
    found = functions(root)
    if name is None:
        return {name: entry for name, entry in found.items() if entry.is_public}
    if (name := name.removeprefix("@")) not in found:
        known = ", ".join(f"@{other}" for other in found) or "none"
        raise DiagnosticError(error(root, f"no function @{name} with a body; there is: {known}"))
    return {name: found[name]}
