"""What tests of several areas share."""

import os

import xdsl_ext
from tests import oracle
from xdsl_ext.driver.reading import parse


def seeds(count):
    """The seeds of a property test: `count` of them, or as many as XDSL_EXT_SEEDS asks for."""
    return range(int(os.environ.get("XDSL_EXT_SEEDS", count)))


def signatures(module, extent=12):
    """The public functions of `module` whose types can be passed, each `?` set to `extent`."""
    for op in module.ops:
        if op.name == "func.func" and op.sym_visibility is None:
            sides = op.function_type.inputs, op.function_type.outputs
            inputs, results = (tuple(oracle.Type.parse(str(t), extent) for t in s) for s in sides)
            if None not in inputs:
                yield oracle.Signature(op.sym_name.data, inputs, results)


def assert_keeps_values(text, pipeline, *, extent=12, exact=False):
    """Run each public function before and after `pipeline`; return the transformed module."""
    before = parse(text, True)
    xdsl_ext.run_passes(after := before.clone(), pipeline)
    found = list(signatures(before, extent))
    assert found, "no function can be run"
    for signature in found:
        want, got = (
            signature.observe(xdsl_ext.function(module, signature.name))
            for module in (before, after)
        )
        assert want, f"@{signature.name} has no outputs"
        wrong = oracle.difference(want, got)
        assert not wrong, f"@{signature.name}: {wrong}\n{before}\n{after}"
        if exact:
            assert [w.tobytes() for w in want] == [g.tobytes() for g in got], f"{before}\n{after}"
    return after
