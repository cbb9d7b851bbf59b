"""xDSL's `dlti`, as amended."""

from xdsl.dialects import dlti
from xdsl.dialects.builtin import ArrayAttr
from xdsl.dialects.dlti import DataLayoutEntryAttr, DLTIEntryMap
from xdsl.parser import AttrParser


def _parse_entries(parser: AttrParser) -> tuple[ArrayAttr[DataLayoutEntryAttr]]:
    """`<key = value, #dlti.dl_entry<key, value>>`"""

    def entry() -> DataLayoutEntryAttr:
        if isinstance(first := parser.parse_attribute(), DataLayoutEntryAttr):
            return first
        parser.parse_punctuation("=")
        return DataLayoutEntryAttr.new((first, parser.parse_attribute()))

    return (ArrayAttr(parser.parse_comma_separated_list(parser.Delimiter.ANGLE, entry)),)


DLTIEntryMap.parse_parameters = staticmethod(_parse_entries)

DIALECT = dlti.DLTI
