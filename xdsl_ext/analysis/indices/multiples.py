"""Divisibility of index expressions, such as that of the offset of a tile."""

from math import gcd

from xdsl.ir import SSAValue

from xdsl_ext.analysis.indices.algebra import Atom, Index, Node
from xdsl_ext.analysis.indices.reading import range_of


def known_divisor(index: Index) -> int:
    """A number that divides every value of the expression. It is 0 only if they are all 0."""
    return gcd(index.constant, *(by * _of_atom(atom) for atom, by in index.terms.items()))


def is_multiple(index: Index, of: int) -> bool:
    return known_divisor(index) % of == 0


def _of_atom(atom: Atom) -> int:
    if isinstance(atom, SSAValue) and (range := range_of(atom)):
        return gcd(known_divisor(range.lower), known_divisor(range.step))
    if isinstance(atom, Node) and atom.kind in ("min", "max", "mod"):
        return gcd(*map(known_divisor, atom.operands))
    if isinstance(atom, Node) and atom.kind == "mul":
        return known_divisor(atom.operands[0]) * known_divisor(atom.operands[1])
    return 1
