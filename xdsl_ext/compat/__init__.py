"""What this package needs of xDSL 0.75 that it does not have.

The parser and the printer are subclasses of xDSL's. `patches.py` lists every change to xDSL's core,
and `amend.py` makes those that a dialect's module asks for in xDSL's ops.
"""

from xdsl_ext.compat import patches

patches.apply()
