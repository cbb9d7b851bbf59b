"""Running a program before and after bufferisation, with an eye on memory."""

from itertools import combinations
from unittest.mock import patch

import numpy as np

import xdsl_ext
from xdsl_ext.calling.layouts import allocation
from xdsl_ext.execution.core.machine import Machine, Options
from xdsl_ext.execution.interpreter import Function

PASS = "one-shot-bufferize{bufferize-function-boundaries}"


def bufferized(text, pipeline=PASS):
    module = xdsl_ext.parse(text, allow_unregistered=True)
    xdsl_ext.run_passes(module, pipeline)
    return module


def run_watching_memory(module, arguments, externals=None):
    """The results of @entry. It must free all that it allocates but for these, and race nowhere."""
    live, allocate, free = {}, Machine.uninitialised, Machine.free

    def allocating(machine, *given):
        array = allocate(machine, *given)
        live[id(array)] = array
        return array

    def freeing(machine, op, buffer, frame):
        assert live.pop(id(allocation(buffer)), None) is not None, "frees what is not its own"
        free(machine, op, buffer, frame)

    options = Options(externals or {}, fill=0x5A, detect_races=True)
    with patch.object(Machine, "uninitialised", allocating), patch.object(Machine, "free", freeing):
        function = Function(module, "entry", options, clone=False)
        results = function.results(*arguments)
    arrays = [r for r, type in zip(results, function.result_types) if "memref" in type.name]
    assert sorted(live) == sorted(id(allocation(a)) for a in arrays), "leaks, or returns an alias"
    assert not any(np.shares_memory(a, b) for a, b in combinations(arrays, 2))
    return results


def assert_bufferizes(text, *arguments, reference=None, pipeline=PASS):
    """Check the values, the arguments and the memory of @entry; return the bufferised module."""
    module, before = xdsl_ext.parse(text), [np.copy(each) for each in arguments]
    original = module if reference in (None, text) else xdsl_ext.parse(reference)
    expected = Function(original, "entry", Options(), clone=False).results(*arguments)
    xdsl_ext.run_passes(module, pipeline)
    assert not any("tensor<" in str(r.type) for op in module.walk() for r in op.results)
    results = run_watching_memory(module, arguments)
    for want, got in zip([*expected, *before], [*results, *arguments], strict=True):
        np.testing.assert_array_equal(got, want, strict=True)
    return module
