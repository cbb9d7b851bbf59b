"""xDSL's `dlti`, as amended."""

from xdsl.dialects import dlti
from xdsl.dialects.builtin import ArrayAttr
from xdsl.dialects.dlti import DataLayoutEntryAttr, DLTIEntryMap
from xdsl.parser import AttrParser

from xdsl_ext.compat.amend import amend


@amend(DLTIEntryMap)
class EntryMap:
    """xDSL does not read a layout whose entries are spelled out, as C front ends write them."""

    @staticmethod
    def parse_parameters(parser: AttrParser) -> tuple[ArrayAttr[DataLayoutEntryAttr]]:
        """`<key = value, #dlti.dl_entry<key, value>>`"""

        def entry() -> DataLayoutEntryAttr:
            if isinstance(first := parser.parse_attribute(), DataLayoutEntryAttr):
                return first
            parser.parse_punctuation("=")
            return DataLayoutEntryAttr.new((first, parser.parse_attribute()))

        return (ArrayAttr(parser.parse_comma_separated_list(parser.Delimiter.ANGLE, entry)),)


DIALECT = dlti.DLTI
