"""xDSL's `cf`, as amended."""

from xdsl.dialects import cf
from xdsl.traits import Pure

import xdsl_ext.compat.ops.cf  # noqa: F401  # pyright: ignore[reportUnusedImport]
from xdsl_ext.dialects.interfaces import attach

attach((cf.BranchOp, cf.ConditionalBranchOp), Pure())

DIALECT = cf.Cf
