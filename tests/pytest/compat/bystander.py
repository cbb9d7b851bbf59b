"""A program on xDSL alone, which runs before and after this package has read a file.

It prints, as JSON, what it saw each time and what has changed among xDSL's objects.
"""

import copyreg
import gc
import json
import sys
from importlib import import_module
from io import StringIO

from xdsl.context import Context
from xdsl.dialects import get_all_dialects
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.xdsl_opt_main import xDSLOptMain  # noqa: F401 (so that the first survey has it)

ARGUMENTS = "%i: index, %c: i1, %x: f32, %n: i32, %m: memref<4x4xf32>, %t: tensor<4x4xf32>"
BODIES = [
    # What xDSL reads.
    "%0 = affine.load %m[%i, %i + 1] : memref<4x4xf32>",
    '"affine.if"() <{condition = affine_set<() : (0 == 0)>}> ({ affine.yield }, {}) : () -> ()',
    "%0 = affine.apply affine_map<(d0) -> ((d0 + 1) * 2)> (%i)",
    "%0 = arith.select %c, %x, %x : f32",
    "%0 = arith.cmpi slt, %n, %n : i32 %1 = arith.divsi %n, %n : i32",
    "%0 = arith.constant dense<0x7F800000> : tensor<2xf32>",
    "%0 = arith.constant dense<3> : tensor<2x200xi7>",
    "%0 = linalg.matmul ins(%t, %t : tensor<4x4xf32>, tensor<4x4xf32>) outs(%t : tensor<4x4xf32>) -> tensor<4x4xf32>",
    "linalg.add ins(%m, %m : memref<4x4xf32>, memref<4x4xf32>) outs(%m : memref<4x4xf32>) attrs = {tag}",
    "%0 = linalg.transpose ins(%t : tensor<4x4xf32>) outs(%t : tensor<4x4xf32>) permutation = [1, 0]",
    "%0 = memref.alloc() : memref<4xf32> %1 = memref.dim %m, %i : memref<4x4xf32>",
    "scf.for %j = %i to %i step %i { scf.if %c { %0 = tensor.empty() : tensor<4xf32> } }",
    # What only MLIR and this package read.
    "%0 = affine.load %m[symbol(%i), 0] : memref<4x4xf32>",
    "%0 = affine.apply affine_map<(d0)[s0] -> (d0 mod s0)> (%i)[%i]",
    "%0 = arith.divsi %n, %n exact : i32",
    "%0 = memref.alloc(%i) : memref<? x 4 x f32>",
    "memref.copy %m, %m : memref<4x4xf32> to memref<4x4xf32>",
    "scf.for unsigned %j = %i to %i step %i {}",
    "scf.forall (%j) in (4) {}",
]


def outcome(body):
    ctx = Context()
    for name, load in get_all_dialects().items():
        ctx.register_dialect(name, load)
    try:
        module = Parser(ctx, f"func.func @f({ARGUMENTS}) {{ {body}\nreturn }}").parse_module()
        module.verify()
    except Exception as failure:
        return f"{type(failure).__name__}: {failure}"
    stream = StringIO()
    for generic in (False, True):
        Printer(stream, print_generic_format=generic, print_debuginfo=True).print_op(module)
    # xDSL's `attrs = {...}` is not MLIR, so `str` gives that op in generic form.
    if "attrs" in body:
        again = Parser(ctx, str(module)).parse_module()
        return [stream.getvalue(), again.is_structurally_equivalent(module)]
    return [stream.getvalue(), str(module)]


def behaviour():
    return {
        **{body: outcome(body) for body in BODIES},
        "collector": [gc.isenabled(), gc.get_threshold(), gc.get_freeze_count()],
        "hook": id(sys.excepthook),
    }


def survey():
    """The members of each of xDSL's modules and classes, by owner and name."""
    owners = [module for name, module in sys.modules.items() if name.split(".")[0] == "xdsl"]
    for owner in owners:  # grows by the classes that it finds
        owners += [
            member
            for member in vars(owner).values()
            if isinstance(member, type) and member.__module__.startswith("xdsl.")
            if is_defined_in(member, owner)
        ]
    members = {(owner, name): member for owner in owners for name, member in vars(owner).items()}
    bases = {(owner, "__bases__"): owner.__bases__ for owner in owners if isinstance(owner, type)}
    return set(owners), members | bases


def is_defined_in(member, owner):
    if isinstance(owner, type):
        return member.__qualname__ == f"{owner.__qualname__}.{member.__name__}"
    return member.__module__ == owner.__name__


def changes(before, after):
    """The members that differ, but for modules that were imported and what Python caches."""
    (owners, old), (_, new) = before, after
    return {
        (owner, name)
        for owner, name in old.keys() | new.keys()
        if owner in owners and old.get((owner, name)) is not new.get((owner, name))
        if not isinstance(new.get((owner, name)), type(sys))
        if name not in ("__annotations__", "__slotnames__", "__warningregistry__")
    }


def main():
    for name in sys.argv[1:]:
        get_all_dialects().get(name, list)()
    seen = behaviour()
    before, reducers = survey(), set(copyreg.dispatch_table)

    import xdsl_ext

    for name in sys.argv[1:]:
        assert import_module(f"xdsl_ext.dialects.{name}").DIALECT
    module = xdsl_ext.parse(f"func.func @f({ARGUMENTS}) {{ {BODIES[-1]}\nreturn }}")
    xdsl_ext.run_passes(module, "inline-scopes")

    from xdsl_ext.compat.amend import AMENDED
    from xdsl_ext.compat.patches import PATCHES

    changed = changes(before, survey())
    changed |= {
        (None, kind)
        for kind in copyreg.dispatch_table.keys() - reducers
        if kind.__module__.startswith("xdsl")
    }
    listed = {
        (None if patch.owner is copyreg.dispatch_table else patch.owner, name)
        for patch in PATCHES
        for name in patch.members
    }
    report = {
        "before": seen,
        "after": behaviour(),
        "unlisted": [
            f"{owner}.{name}"
            for owner, name in changed - listed
            if owner not in AMENDED or name == "__bases__"
        ],
        "not made": [*map(str, listed - changed), *map(str, AMENDED.keys() - dict(changed).keys())],
        "without a gap": [str(stock) for stock, gaps in AMENDED.items() if not all(gaps)],
    }
    json.dump(report, sys.stdout)


if __name__ == "__main__":
    main()
