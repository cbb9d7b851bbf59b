"""Each scalar op against MLIR's compiled code, on arrays and on single numbers.

Every value travels as its bit pattern in an i64, so that one harness serves all types.
"""

import ctypes
import math
from fractions import Fraction
from typing import NamedTuple

import ml_dtypes
import numpy as np
import pytest
from xdsl.dialects.builtin import ModuleOp

import xdsl_ext
from tests import oracle
from tests.helpers import seeds
from xdsl_ext.calling.errors import ExecutionError
from xdsl_ext.execution.core.scalars.table import MEANINGS, scalar_function

FLOATS = {"f16": np.float16, "bf16": ml_dtypes.bfloat16, "f32": np.float32, "f64": np.float64}
INTEGERS = ["i1", "i5", "i8", "i16", "i32", "i37", "i64", "index"]
BF16_RUNTIME = "/usr/lib/llvm-22/lib/libmlir_float16_utils.so.22.1"

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def width(type):
    return 64 if type == "index" else int(type.lstrip("ibf"))


class Case(NamedTuple):
    op: str
    """Takes some of %a, %b and %c, and defines %r."""
    operands: tuple
    result: str
    defined: object = None
    """Which operand values give neither poison nor undefined behaviour."""
    ulps: int = 0
    expansion: str = ""
    """What MLIR runs instead of an op that it cannot compile faithfully."""


def integer_cases(t):
    w = width(t)
    lowest = -(2 ** (w - 1))

    def binary(name, defined=None):
        return Case(f"%r = {name} %a, %b : {t}", (t, t), t, defined)

    def signed_division(a, b):
        return (b != 0) & ((a != lowest) | (b != -1))

    for name in ["addi", "subi", "muli", "andi", "ori", "xori", "maxsi", "maxui", "minsi", "minui"]:
        yield binary(f"arith.{name}")
    for name in ["divui", "remui", "ceildivui"]:
        yield binary(f"arith.{name}", lambda a, b: b != 0)
    for name in ["divsi", "remsi", "ceildivsi", "floordivsi"]:
        yield binary(f"arith.{name}", signed_division)
    for name in ["shli", "shrsi", "shrui"]:
        yield binary(f"arith.{name}", lambda a, b: (b >= 0) & (b < w))
    for predicate in ["eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"]:
        yield Case(f"%r = arith.cmpi {predicate}, %a, %b : {t}", (t, t), "i1")
    yield Case(f"%r = arith.select %a, %b, %c : {t}", ("i1", t, t), t)
    if t == "index":
        yield from index_cases()
        return
    for name in ["absi", "ctlz", "cttz", "ctpop"]:
        yield Case(f"%r = math.{name} %a : {t}", (t,), t)
    if w > 1:
        yield binary("math.ipowi", lambda a, b: (a != 0) | (b >= 0))
    for results, second in [("%r, %s", t), ("%s, %r", "i1")]:
        yield Case(f"{results} = arith.addui_extended %a, %b : {t}, i1", (t, t), second)
        yield Case(f"{results} = arith.mulsi_extended %a, %b : {t}", (t, t), t)
        yield Case(f"{results} = arith.mului_extended %a, %b : {t}", (t, t), t)
    casts = [(name, t, "index") for name in ["index_cast", "index_castui"]]
    casts += [(name, "index", t) for name in ["index_cast", "index_castui"]]
    casts += [(name, t, f) for name in ["sitofp", "uitofp"] for f in ["f16", "f32", "f64"]]
    for wider in [u for u in INTEGERS[:-1] if width(u) > w]:
        casts += [("extsi", t, wider), ("extui", t, wider), ("trunci", wider, t)]
    for name, source, target in [*casts, ("bitcast", t, t)]:
        yield Case(f"%r = arith.{name} %a : {source} to {target}", (source,), target)


def index_cases():
    t = "index"
    for names, defined in [
        (["add", "sub", "mul", "and", "or", "xor", "mins", "minu", "maxs", "maxu"], None),
        (["divu", "ceildivu", "remu"], lambda a, b: b != 0),
        # MLIR's code for these overflows on the most extreme dividends.
        (
            ["divs", "ceildivs", "floordivs", "rems"],
            lambda a, b: (b != 0) & (a > 1 - 2**63) & (a < 2**63 - 1) & (b != -1),
        ),
        (["shl", "shrs", "shru"], lambda a, b: (b >= 0) & (b < 64)),
    ]:
        for name in names:
            yield Case(f"%r = index.{name} %a, %b", (t, t), t, defined)
    for predicate in ["eq", "sle", "ugt"]:
        yield Case(f"%r = index.cmp {predicate}(%a, %b)", (t, t), "i1")
    for name in ["casts", "castu"]:
        yield Case(f"%r = index.{name} %a : i8 to index", ("i8",), t)
        yield Case(f"%r = index.{name} %a : index to i8", (t,), "i8")
    for op, type in [("constant -7", t), ("bool.constant true", "i1"), ("sizeof", t)]:
        yield Case(f"%r = index.{op}", (t,), type)


def float_cases(t):
    def not_both_zero(a, b):
        return (a != 0) | (b != 0)

    for name in ["addf", "subf", "mulf", "divf", "remf"]:
        yield Case(f"%r = arith.{name} %a, %b : {t}", (t, t), t)
    for name in ["maximum", "minimum"]:  # `arith-expand` would not order the zeros
        intrinsic = f"%r = llvm.intr.{name}(%a, %b) : ({t}, {t}) -> {t}"
        yield Case(f"%r = arith.{name}f %a, %b : {t}", (t, t), t, expansion=intrinsic)
    for name in ["maxnumf", "minnumf"]:
        yield Case(f"%r = arith.{name} %a, %b : {t}", (t, t), t, not_both_zero)
    for order in ["eq", "gt", "ge", "lt", "le", "ne"]:
        for predicate in [f"o{order}", f"u{order}"]:
            yield Case(f"%r = arith.cmpf {predicate}, %a, %b : {t}", (t, t), "i1")
    for predicate in ["false", "ord", "uno", "true"]:
        yield Case(f"%r = arith.cmpf {predicate}, %a, %b : {t}", (t, t), "i1")
    yield Case(f"%r = arith.negf %a : {t}", (t,), t)
    for name in ["absf", "ceil", "floor", "round", "roundeven", "trunc", "sqrt", "rsqrt"]:
        yield Case(f"%r = math.{name} %a : {t}", (t,), t)
    for family in (
        ["sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh"],
        ["exp", "exp2", "log", "log2", "log10", "cbrt", "erf", "erfc"],
    ):  # fmt: skip
        for name in family:
            yield Case(f"%r = math.{name} %a : {t}", (t,), t, ulps=4)
    for name in ["expm1", "log1p"]:  # MLIR takes these literally, and loses digits near zero
        widen, narrow = ("bitcast", "bitcast") if t == "f64" else ("extf", "truncf")
        libm = f"""%wide = arith.{widen} %a : {t} to f64
                   %s = llvm.call @{name}(%wide) : (f64) -> f64
                   %single = arith.{narrow} %s : f64 to {"f32" if t == "bf16" else t}
                   %r = arith.{"truncf %single : f32" if t == "bf16" else f"bitcast %single : {t}"} to {t}"""
        yield Case(f"%r = math.{name} %a : {t}", (t,), t, ulps=4, expansion=libm)
    for results in ["%r, %s", "%s, %r"]:
        yield Case(f"{results} = math.sincos %a : {t}", (t,), t, ulps=4)
    for name in ["isnan", "isfinite"]:
        yield Case(f"%r = math.{name} %a : {t}", (t,), "i1")
    for name, finite, bound in [
        ("isinf", "false", 0),
        ("isnormal", "true", ml_dtypes.finfo(FLOATS[t]).smallest_normal),
    ]:
        expansion = f"""
            %size = math.absf %a : {t}
            %bound = arith.constant {float(bound):.17e} : {t}
            %large = arith.cmpf oge, %size, %bound : {t}
            %finite = math.isfinite %a : {t}
            %wanted = arith.constant {finite}
            %same = arith.cmpi eq, %finite, %wanted : i1
            %r = arith.andi %large, %same : i1"""
        yield Case(f"%r = math.{name} %a : {t}", (t,), "i1", expansion=expansion)
    for name, ulps in [("copysign", 0), ("powf", 4), ("atan2", 4)]:
        yield Case(f"%r = math.{name} %a, %b : {t}", (t, t), t, ulps=ulps)
    clamp = f"""%s = llvm.intr.minimum(%a, %c) : ({t}, {t}) -> {t}
                %r = llvm.intr.maximum(%s, %b) : ({t}, {t}) -> {t}"""
    yield Case(
        f"%r = math.clampf %a to [%b, %c] : {t}", (t, t, t), t, lambda a, b, c: b <= c, 0, clamp
    )
    # LLVM rounds a 16-bit fma twice, and multiplies out powers.
    yield Case(f"%r = math.fma %a, %b, %c : {t}", (t, t, t), t, ulps=int(width(t) == 16))
    yield Case(
        f"%r = math.fpowi %a, %b : {t}, i32",
        (t, "i32"),
        t,
        lambda a, b: (b > -5) & (b < 5) & ~((abs(a) > 1e5) & np.isfinite(a)) & ~((abs(a) < 1e-5) & (a != 0)),
        ulps=4,
    )  # fmt: skip
    for i in INTEGERS[:-1]:
        half = 2.0 ** (width(i) - 1)
        for name, low, high in [("fptosi", -half, half), ("fptoui", 0, 2 * half)]:
            yield Case(
                f"%r = arith.{name} %a : {t} to {i}",
                (t,),
                i,
                lambda a, low=low, high=high: (np.trunc(a) >= low) & (a < high),
            )
    for wider in [u for u in FLOATS if width(u) > width(t)]:
        yield Case(f"%r = arith.extf %a : {t} to {wider}", (t,), wider)
        twice = (t, wider) == ("bf16", "f64")  # MLIR's runtime rounds to f32 first
        yield Case(f"%r = arith.truncf %a : {wider} to {t}", (wider,), t, ulps=int(twice))


def cases(t):
    return list(float_cases(t) if t in FLOATS else integer_cases(t))


def recode(name, value, type, *, inward):
    """Ops that take `value` from an i64 to `type`, or back, and call the outcome `name`."""
    chain = [("arith.index_cast", "index")] if type == "index" else []
    if width(type) < 64:
        chain.append(("arith.trunci" if inward else "arith.extsi", f"i{width(type)}"))
    chain.append(("arith.bitcast", type) if type != "index" else None)
    chain = [link for link in chain if link]
    types = ["i64", *(type for _, type in chain)]
    links = [(op, *types[n : n + 2][:: 1 if inward else -1]) for n, (op, _) in enumerate(chain)]
    for n, (op, source, target) in enumerate(links if inward else links[::-1], 1):
        result = name if n == len(links) else f"{name}{n}"
        yield f"{result} = {op} {value} : {source} to {target}"
        value = result


def function_text(name, case):
    body = [
        line
        for letter, type in zip("abc", case.operands)
        for line in recode(f"%{letter}", f"%{letter}_", type, inward=True)
    ]
    body += [case.op, *recode("%bits", "%r", case.result, inward=False)]
    t, maps = "tensor<?xi64>", ", ".join(["#id"] * 4)
    return f"""
    func.func @{name}(%x: {t}, %y: {t}, %z: {t}, %o: {t}) -> {t} {{
      %out = linalg.generic {{indexing_maps = [{maps}], iterator_types = ["parallel"]}}
          ins(%x, %y, %z : {t}, {t}, {t}) outs(%o : {t}) {{
      ^bb0(%a_: i64, %b_: i64, %c_: i64, %old: i64):
        {chr(10).join(body)}
        linalg.yield %bits : i64
      }} -> {t}
      return %out : {t}
    }}"""


def module_text(all_cases):
    functions = (function_text(f"f{n}", case) for n, case in enumerate(all_cases))
    return "#id = affine_map<(i) -> (i)>" + "".join(functions)


def decode(bits, type):
    if type in FLOATS:
        return bits.astype(f"i{width(type) // 8}").view(FLOATS[type]).astype(np.float64)
    return bits << (64 - width(type)) >> (64 - width(type))


def edges(type):
    if type not in FLOATS:
        w = width(type)
        near = [0, 1, 2, 3, 7, w - 1, 2 ** (w // 2), 2 ** (w - 1) - 1]
        return np.array([*near, *(~n for n in near)], np.int64)
    info = ml_dtypes.finfo(FLOATS[type])
    sizes = [0, 0.5, 1, 1.5, 2.5, 3, 0.5 - float(info.eps) / 4, 1 / float(info.eps) + 1, np.inf]
    sizes += [info.max, info.smallest_normal, info.smallest_subnormal, 1 + float(info.eps)]
    sizes = np.array(sizes, np.float64)
    return encode(np.array([*sizes, *-sizes, np.nan]), type)


def encode(numbers, type):
    return numbers.astype(FLOATS[type]).view(f"i{width(type) // 8}").astype(np.int64)


def random_values(type, rng, count=300):
    if type in FLOATS:
        return encode(rng.standard_normal(count) * 10.0 ** rng.integers(-3, 3, count), type)
    return rng.integers(-(2**63), 2**63, count) >> rng.integers(0, 64, count)


def inputs(case, rng):
    """Every combination of edge values, and random ones, where the op is defined."""
    grids = np.meshgrid(*map(edges, case.operands))
    columns = [np.append(g, random_values(t, rng)) for g, t in zip(grids, case.operands)]
    if case.defined:
        keep = case.defined(*map(decode, columns, case.operands))
        columns = [column[keep] for column in columns]
    return columns + [np.zeros_like(columns[0]) for _ in range(4 - len(columns))]


def on_scalars(function_op, rows):
    """Run the body of the function's generic on one row of numbers after another."""
    block = function_op.body.block.first_op.body.block
    *ops, terminator = block.ops
    staged = [(op, scalar_function(op)) for op in ops]
    for row in rows:
        values = dict(zip(block.args, row))
        for op, function in staged:
            results = function(*(values[operand] for operand in op.operands))
            values.update(zip(op.results, results if len(op.results) > 1 else [results]))
            assert all(isinstance(values[result], np.generic) for result in op.results), op
        yield values[terminator.operands[0]]


def assert_agree(case, columns, want, got):
    same = want == got
    if case.result in FLOATS:
        a, b = decode(want, case.result), decode(got, case.result)
        same |= (abs(want - got) <= case.ulps) & (np.signbit(a) == np.signbit(b))
        same = np.where(np.isnan(a) | np.isnan(b), np.isnan(a) & np.isnan(b), same)
    for n in np.flatnonzero(~same)[:1]:
        operands = [decode(column, t)[n] for column, t in zip(columns, case.operands)]
        want, got = (decode(bits, case.result)[n] for bits in (want, got))
        pytest.fail(f"{case.op} of {operands} is {got}, MLIR says {want}")


@pytest.mark.mlir
@pytest.mark.parametrize("type", [*INTEGERS, *FLOATS])
def test_each_op_agrees_with_mlir(type):
    all_cases = cases(type)
    expanded = module_text(case._replace(op=case.expansion or case.op) for case in all_cases)
    if type in FLOATS:
        ctypes.CDLL(BF16_RUNTIME, ctypes.RTLD_GLOBAL)
        library = oracle.Library(
            f"{expanded} llvm.func @expm1(f64) -> f64 llvm.func @log1p(f64) -> f64"
        )
    else:
        library = oracle.Library(oracle.mlir_opt(expanded, "--convert-math-to-funcs"))
    module = xdsl_ext.parse(module_text(all_cases))
    for n, (case, op) in enumerate(zip(all_cases, list(module.ops))):
        op.detach()
        ours = xdsl_ext.function(ModuleOp([op]), f"f{n}")
        for seed in seeds(1):
            rng = np.random.default_rng(seed)
            columns = inputs(case, rng)
            vector = oracle.Type("tensor", columns[0].shape, np.int64)
            theirs = library.function(oracle.Signature(f"f{n}", (vector,) * 4, (vector,)))
            copies = [column.copy() for column in columns]  # the result may be a view of one
            (want,) = theirs(*copies)
            assert_agree(case, columns, want, ours(*columns))
            some = rng.permutation(len(want))[:60]
            columns = [column[some] for column in columns]
            assert_agree(case, columns, want[some], np.array([*on_scalars(op, zip(*columns))]))


def test_every_op_is_compared():
    compared = {
        case.op.split(" = ")[1].split()[0] for t in [*INTEGERS, *FLOATS] for case in cases(t)
    }
    ops = {name for name in MEANINGS if name.startswith(("arith.", "index.", "math."))}
    assert ops - compared == {
        "arith.scaling_extf",
        "arith.scaling_truncf",
    }


def run(op, types, result, *arguments):
    parameters = ", ".join(f"%{name}: {type}" for name, type in zip("abc", types))
    text = f"func.func @f({parameters}) -> {result} {{\n%r = {op}\nreturn %r : {result}\n}}"
    return xdsl_ext.function(xdsl_ext.parse(text), "f")(*arguments)


@pytest.mark.parametrize("name", ["divsi", "divui", "remsi", "remui", "ceildivsi", "ceildivui", "floordivsi"])  # fmt: skip
@pytest.mark.parametrize("type, divisor", [("i32", 0), ("tensor<2xi32>", [1, 0])])
def test_division_by_zero_names_the_op(name, type, divisor):
    with pytest.raises(ExecutionError, match=f"(?s):2:.*'arith.{name}' op divides by zero"):
        run(f"arith.{name} %a, %a : {type}", [type], type, np.int32(divisor))


@pytest.mark.parametrize("exponent", [0.5, -0.5, 2, 1, 0, -1])
@pytest.mark.parametrize("type", ["f32", "f64"])
def test_the_powers_for_which_numpy_has_shortcuts(exponent, type):
    x, t = np.array([-np.inf, np.inf, -0.0, 4], FLOATS[type]), f"tensor<4x{type}>"
    repeated = np.broadcast_to(x.dtype.type(exponent), 4)
    want = np.power(x, repeated.copy()).tobytes()
    assert run(f"math.powf %a, %b : {t}", [t, t], t, x, repeated).tobytes() == want
    scalars = [run(f"math.powf %a, %b : {type}", [type] * 2, type, v, exponent) for v in x]
    assert np.array(scalars).tobytes() == want


def test_integers_wider_than_64_bits_are_refused():
    text = """func.func @f(%a: i64) -> i64 {
      %wide = arith.extsi %a : i64 to i128
      %r = arith.trunci %wide : i128 to i64
      return %r : i64
    }"""
    with pytest.raises(ExecutionError, match=r"(?s):2:.*'arith.extsi' op uses the type i128"):
        xdsl_ext.function(xdsl_ext.parse(text), "f")(1)


@pytest.mark.parametrize("type", ["f32", "f64"])
def test_fma_rounds_once(type):
    rng, dtype = np.random.default_rng(0), FLOATS[type]
    a, b = rng.standard_normal((2, 200)).astype(dtype)
    t = f"tensor<200x{type}>"
    errors = [float(Fraction(float(x)) * Fraction(float(y)) - Fraction(float(x * y))) for x, y in zip(a, b)]  # fmt: skip
    assert run(f"math.fma %a, %b, %c : {t}", [t] * 3, t, a, b, -(a * b)).tolist() == errors


@pytest.mark.parametrize("name", ["erf", "erfc"])
@pytest.mark.parametrize("type", ["f32", "f64"])
def test_error_functions_are_accurate_everywhere(name, type):
    x = np.linspace(-30, 30, 20001).astype(FLOATS[type])
    t = f"tensor<{len(x)}x{type}>"
    want = np.array([getattr(math, name)(v) for v in x.tolist()], x.dtype)
    np.testing.assert_array_max_ulp(run(f"math.{name} %a : {t}", [t], t, x), want, 4)


@pytest.mark.parametrize("mode", ["to_nearest_even", "downward", "upward", "toward_zero", "to_nearest_away"])  # fmt: skip
@pytest.mark.parametrize("type", ["f16", "bf16"])
def test_rounding_modes(mode, type):
    """Each value of the narrow type, and three points of the gap above it, with both signs."""
    bits = np.arange(encode(np.array(np.inf), type))
    low, high = decode(bits, type), decode(bits + 1, type)
    gap = np.append(np.diff(low), low[-1] - low[-2])
    quarter, sign = np.arange(4)[:, None], np.array([1, -1])[:, None, None]
    away = {
        "to_nearest_even": (quarter == 3) | ((quarter == 2) & (bits % 2 == 1)),
        "downward": (quarter > 0) & (sign < 0),
        "upward": (quarter > 0) & (sign > 0),
        "toward_zero": quarter < 0,
        "to_nearest_away": quarter >= 2,
    }[mode]
    x = np.append(sign * (low + gap * quarter / 4), [np.inf, -np.inf])
    want = np.append(sign * np.where(away, high, low), [np.inf, -np.inf])
    wide, narrow = "tensor<?xf32>", f"tensor<?x{type}>"
    got = run(f"arith.truncf %a {mode} : {wide} to {narrow}", [wide], narrow, np.float32(x))
    assert np.array_equal(encode(got, type), encode(want, type))


def test_a_scale_counts_as_a_power_of_two():
    wide, narrow, scales = "tensor<3xf32>", "tensor<3xf4E2M1FN>", "tensor<3xf8E8M0FNU>"
    scale = np.array([4, 0.5, 1], ml_dtypes.float8_e8m0fnu)
    op = f"arith.scaling_truncf %a, %b : {wide}, {scales} to {narrow}"
    small = run(op, [wide, scales], narrow, np.float32([13, -0.75, 0.2]), scale)
    assert small.astype(float).tolist() == [3, -1.5, 0]
    op = f"arith.scaling_extf %a, %b : {narrow}, {wide} to {wide}"
    assert run(op, [narrow, wide], wide, small, np.float32([7.9, -0.5, 1])).tolist() == [
        12,
        -0.75,
        0,
    ]


@pytest.mark.parametrize("type", ["f8E5M2FNUZ", "f8E4M3FNUZ", "f8E4M3B11FNUZ"])
def test_a_type_without_negative_zero_rounds_to_zero(type):
    """Before 0.7, `ml_dtypes` gives NaN."""
    assert run(f"math.round %a : {type}", [type], type, -0.25) == 0
