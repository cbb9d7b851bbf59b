"""xDSL's `cf`, as amended."""

from xdsl.dialects import cf

import xdsl_ext.compat.ops.cf  # noqa: F401  # pyright: ignore[reportUnusedImport]

DIALECT = cf.Cf
