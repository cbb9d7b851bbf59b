"""Ops of another package, one for each way to extend."""

import numpy as np
from xdsl.dialects import arith
from xdsl.dialects.builtin import FloatAttr, f32
from xdsl.interpreter import (
    InterpreterFunctions,
    ReturnedValues,
    impl,
    impl_terminator,
    register_impls,
)
from xdsl.ir import Dialect
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    region_def,
    result_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.traits import IsTerminator, Pure

import xdsl_ext
from xdsl_ext import extend


def define(name, *traits, **fields):
    fields = fields or {"arguments": var_operand_def(), "outputs": var_result_def()}
    namespace = {"name": name, "traits": traits_def(*traits), **fields}
    return irdl_op_definition(type("Op", (IRDLOperation,), namespace))


def destination_style(name, *traits):
    """An op whose operands are `a`, `b` and the init `out`."""
    operands = {field: operand_def() for field in ("a", "b", "out")}
    style = extend.DestinationStyle("out")
    return define(name, style, *traits, **operands, outputs=var_result_def())


TRAITS = *map(extend.Reads, ("a", "b", "out")), extend.Writes("out"), extend.Bufferizable()

Mix = destination_style("my.mix", *TRAITS)
"""`out[i, j] = 3 * out[i, j] + sum(a[j, :]) + b[i, -1 - j]`: a transpose, a sum and a reversal."""


@extend.numpy_rule(Mix)
def mix(op, a, b, out):
    return 3 * out + a.sum(1, a.dtype) + b[:, ::-1]


@extend.tiling_rule(Mix)
def mix_loops(op):
    return extend.Loops([(1, 2), (0, 1), (0, 1)], whole=[1])


Halve = define("my.halve", Pure(), x=operand_def(f32), y=result_def(f32))
extend.numpy_rule(Halve)(lambda op, x: x / np.float32(2))


@extend.lowering(Halve)
def halve(op, rewriter):
    half = arith.ConstantOp(FloatAttr(0.5, f32))
    rewriter.replace(op, [half, arith.MulfOp(op.x, half)])


Bump, Sum = define("my.bump"), define("my.sum")
Twice = define("my.twice", x=operand_def(), y=result_def(), body=region_def())
Yield = define("my.yield", IsTerminator(), x=operand_def())


@extend.interpreter_functions
@register_impls
class Functions(InterpreterFunctions):
    """Written for xDSL's interpreter, with no thought of NumPy."""

    @impl(Bump)
    def run_bump(self, interpreter, op, args):
        for index in args[0].indices():
            args[0].store(index, args[0].load(index) + 1)
        return tuple(args[: len(op.results)])

    @impl(Sum)
    def run_sum(self, interpreter, op, args):
        interpreter.interpreter_assert(args[0].size > 0, "nothing to add")
        return (sum(args[0].data),)

    @impl(Twice)
    def run_twice(self, interpreter, op, args):
        return interpreter.run_ssacfg_region(op.body, interpreter.run_ssacfg_region(op.body, args))

    @impl_terminator(Yield)
    def run_yield(self, interpreter, op, args):
        assert type(args[0]) is int
        return ReturnedValues(args), ()


def parse(text, *others):
    ops = [Mix, Halve, Bump, Sum, Twice, Yield, *others]
    return xdsl_ext.parse(text, dialects=[Dialect("my", ops)])


def one_op(name, inputs, outputs, *others):
    """The module in which `@f` is one op."""
    arguments = ", ".join(f"%a{n}" for n in range(len(inputs)))
    results = ", ".join(f"%r{n}" for n in range(len(outputs)))
    ins, outs = ", ".join(inputs), ", ".join(outputs)
    text = f"""func.func @f({", ".join(f"%a{n}: {t}" for n, t in enumerate(inputs))}) -> ({outs}) {{
      {results} {"=" * bool(results)} "{name}"({arguments}) : ({ins}) -> ({outs})
      return {results} {":" * bool(results)} {outs}
    }}"""
    return parse(text, *others)
