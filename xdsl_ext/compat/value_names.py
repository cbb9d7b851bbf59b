"""xDSL's printer can give two values one name: `%a_1` for the second `a` and the first `a_1`.

Importing this module makes it pass over a name that is taken.
"""

from xdsl.ir import SSAValue
from xdsl.printer import Printer

_print_ssa_value = Printer.print_ssa_value


def _is_taken(counts: dict[str, int], hint: str) -> bool:
    """Whether the next name for `hint` has been made from another hint."""
    if count := counts.get(hint):
        return f"{hint}_{count}" in counts
    stem, _, suffix = hint.rpartition("_")
    return suffix.isdecimal() and int(suffix) < counts.get(stem, 0)


def _print_with_free_name(self: Printer, value: SSAValue) -> str:
    if value not in self._ssa_values and (hint := value.name_hint):  # pyright: ignore[reportPrivateUsage]
        counts = self.ssa_names
        while _is_taken(counts, hint):
            counts[hint] = counts.get(hint, 0) + 1
    return _print_ssa_value(self, value)


Printer.print_ssa_value = _print_with_free_name
