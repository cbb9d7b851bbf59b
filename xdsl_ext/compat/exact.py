"""xDSL's parser changes some of what it reads, and its own tests expect it to."""

from xdsl.ir.affine import AffineMap, AffineSet
from xdsl.parser import AttrParser

from xdsl_ext.compat.affine_expr import ExactAffineParser


class ExactParser(AttrParser):
    """A mixin for a parser that keeps affine maps as written, and attributes in declarations."""

    def parse_affine_map(self) -> AffineMap:
        return ExactAffineParser(self._parser_state).parse_affine_map()

    def parse_affine_set(self) -> AffineSet:
        return ExactAffineParser(self._parser_state).parse_affine_set()
