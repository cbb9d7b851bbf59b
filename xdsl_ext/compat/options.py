"""Gap: a pass option that holds an op name or a path needs quotes in xDSL, but not in MLIR."""

import re

from xdsl.utils import arg_spec

_BARE_VALUE = re.compile(r"(?<=[=,])[A-Za-z_./][\w./-]*")

arg_spec._lexer_rules.insert(0, (_BARE_VALUE, arg_spec.SpecTokenKind.IDENT))  # pyright: ignore[reportPrivateUsage]
