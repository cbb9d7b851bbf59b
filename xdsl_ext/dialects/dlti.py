"""xDSL's `dlti`, as amended."""

from xdsl.dialects import dlti

import xdsl_ext.compat.ops.dlti  # noqa: F401  # pyright: ignore[reportUnusedImport]

DIALECT = dlti.DLTI
