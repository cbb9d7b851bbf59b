"""xDSL's `gpu`, with the attributes that map an `scf.forall` and place a memref."""

from xdsl.dialects import gpu
from xdsl.ir import Data
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer

from xdsl_ext.compat.amend import extend
from xdsl_ext.dialects.syntax import BracketedEnum

_DIMENSIONS = ("x", "y", "z", *(f"linear_dim_{i}" for i in range(10)))
_SPACES = ("global", "workgroup", "private")

ENUM_ATTRIBUTES: dict[str, type[BracketedEnum]] = {
    name: irdl_attr_definition(
        type(
            f"{name.title().replace('_', '')}Attr",
            (BracketedEnum,),
            {"name": f"gpu.{name}", "CASES": cases},
        )
    )
    for names, cases in (
        (("block", "warpgroup", "warp", "thread", "lane"), _DIMENSIONS),
        (("address_space", "memory_space"), _SPACES),
    )
    for name in names
}
"""By name: `ENUM_ATTRIBUTES["thread"]("x")` is `#gpu.thread<x>`."""


@irdl_attr_definition
class MaskAttr(Data[int]):
    """The processors that take part in a loop, one bit for each."""

    name = "gpu.mask"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> int:
        with parser.in_angle_brackets():
            return parser.parse_integer()

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{self.data}>")


DIALECT = extend(gpu.GPU, attrs=[*ENUM_ATTRIBUTES.values(), MaskAttr])
