"""Gap: xDSL's lexer takes exponential time to reject a string whose closing quote is missing."""

import re

from xdsl.utils.mlir_lexer import MLIRLexer

# xDSL's own pattern, with repeats that do not backtrack.
_STRING = re.compile(r'"(?:[^"\\\n\v\f]++|\\(?:["nt\\]|[0-9A-Fa-f]{2}))*+"')

MLIRLexer._unescaped_characters_regex = _STRING  # pyright: ignore[reportPrivateUsage]
