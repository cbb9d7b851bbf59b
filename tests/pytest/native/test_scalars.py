"""Each op on numbers gives the NumPy engine's bits, and each elementary function is accurate."""

import math
import platform

import ml_dtypes
import numpy as np
import pytest

from tests.pytest.native.engines import assert_agree, assert_same_bits, both, native
from xdsl_ext.native import jit

FLOATS = {"f16": np.float16, "bf16": ml_dtypes.bfloat16, "f32": np.float32, "f64": np.float64}
INTEGERS = {"i4": np.int8, "i8": np.int8, "i32": np.int32, "i64": np.int64}
SPECIAL = [
    0,
    -0.0,
    1,
    -1,
    0.5,
    -2.5,
    2,
    3,
    -3,
    1e-7,
    1e-40,
    65504,
    3e38,
    1e-310,
    np.inf,
    -np.inf,
    np.nan,
]


def program(type, ops, count, lanes=0):
    """Each op is its text and the type of its result. `%a`, `%b` and `%c` are loaded for it."""

    def of(element):
        return f"vector<{lanes}x{element}>" if lanes else element

    def access(verb, n, element):
        dialect, suffix = ("vector", f", {of(element)}") if lanes else ("memref", "")
        return f"{dialect}.{verb} %m{n}[%i] : memref<{count}x{element}>{suffix}"

    elements = [type] * 3 + [result for _, result in ops]
    body = [f"%{name} = {access('load', n, type)}" for n, name in enumerate("abc")]
    for n, (text, result) in enumerate(ops, 3):
        body += [f"%r{n}{text.format(t=of(type), r=of(result), b=of('i1'))}"]
        body += [access(f"store %r{n}{'#1' * text.startswith(':')},", n, result)]
    parameters = ", ".join(
        f"%m{n}: memref<{count}x{element}>" for n, element in enumerate(elements)
    )
    lines = "\n".join(body)
    return f"func.func @f({parameters}) {{ affine.for %i = 0 to {count} step {lanes or 1} {{\n{lines}\n}} return }}"


def compare(type, ops, inputs, lanes):
    dtypes = {**FLOATS, **INTEGERS, "i1": np.bool_, "index": np.int64}
    outputs = []
    for f in both(program(type, ops, len(inputs[0]), lanes)):
        outputs.append([np.zeros(len(inputs[0]), dtypes[result]) for _, result in ops])
        f(*inputs, *outputs[-1])
    for (text, _), want, got in zip(ops, *outputs):
        assert_same_bits(want, got, text)


@pytest.mark.parametrize(("type", "lanes"), [("i4", 0), ("i8", 4), ("i32", 0), ("i64", 4)])
def test_integers(type, lanes):
    width, rng = int(type[1:]), np.random.default_rng(0)
    edges = np.array(
        [0, 1, -1, 2, -2, 7, -(2 ** (width - 1)), 2 ** (width - 1) - 1], INTEGERS[type]
    )
    a, b = np.repeat(edges, 8), np.tile(edges, 8)
    b, shifts = b + (b == 0), rng.integers(0, width, 64).astype(a.dtype)
    binary = "addi subi muli andi ori xori minsi maxsi minui maxui divsi divui ceildivsi ceildivui floordivsi remsi remui"
    ops = [(f" = arith.{name} %a, %b : {{t}}", type) for name in binary.split()]
    ops += [(f" = arith.{name} %a, %c : {{t}}", type) for name in ("shli", "shrsi", "shrui")]
    ops += [
        (f" = arith.cmpi {p}, %a, %b : {{t}}", "i1")
        for p in ("eq", "ne", "slt", "sge", "ult", "uge")
    ]
    ops += [(f" = math.{name} %a : {{t}}", type) for name in ("absi", "ctlz", "cttz", "ctpop")]
    ops += [(f":2 = arith.mul{sign}i_extended %a, %b : {{t}}", type) for sign in "su"]
    ops += [
        (":2 = arith.addui_extended %a, %b : {t}, {b}", "i1"),
        (" = math.ipowi %b, %a : {t}", type),
    ]
    ops += [
        (f" = arith.{name} %a : {{t}} to {{r}}", "index") for name in ("index_cast", "index_castui")
    ]
    ops += [(f" = arith.{s}itofp %a : {{t}} to {{r}}", to) for s in "su" for to in FLOATS]
    compare(type, ops, [a, b, shifts], lanes)


@pytest.mark.parametrize(("type", "lanes"), [("f16", 0), ("bf16", 4), ("f32", 0), ("f64", 4)])
def test_floats(type, lanes):
    rng = np.random.default_rng(0)
    with np.errstate(over="ignore"):
        edges = np.array([*SPECIAL, *rng.normal(size=15) * 9]).astype(FLOATS[type])
    a, b = np.repeat(edges, 32), np.tile(edges, 32)
    ops = [
        (f" = arith.{name}f %a, %b : {{t}}", type)
        for name in ["add", "sub", "mul", "div", "rem", "maximum", "minimum"]
    ]
    predicates = "false oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno true"
    ops += [(f" = arith.cmpf {p}, %a, %b : {{t}}", "i1") for p in predicates.split()]
    ops += [
        (f" = math.{name} %a : {{t}}", type)
        for name in ["absf", "ceil", "floor", "round", "roundeven", "trunc", "sqrt"]
    ]
    ops += [(f" = math.is{name} %a : {{t}}", "i1") for name in ("finite", "inf", "nan", "normal")]
    ops += [(" = math.fma %a, %b, %c : {t}", type), (" = math.clampf %a to [%b, %c] : {t}", type)]
    for to in [name for name in FLOATS if int(name[-2:]) < int(type[-2:])]:
        modes = ("", "downward", "upward", "toward_zero", "to_nearest_away")
        ops += [(f" = arith.truncf %a {mode} : {{t}} to {{r}}", to) for mode in modes]
    compare(type, ops, [a, b, rng.permutation(a)], lanes)


EXACT = {
    "exp": np.exp,
    "log": np.log,
    "tanh": np.tanh,
    "sin": np.sin,
    "cos": np.cos,
    "powf": np.power,
}
EXACT |= {"rsqrt": lambda x: 1 / np.sqrt(x), "erf": lambda x: np.vectorize(math.erf)(np.float64(x))}


@pytest.mark.parametrize(("type", "lanes"), [("f32", 0), ("f32", 8), ("f64", 4)])
def test_elementary_functions_over_the_whole_range(type, lanes):
    dtype, count, rng = FLOATS[type], 1 << 16, np.random.default_rng(0)
    with np.errstate(all="ignore"):
        x = np.frombuffer(rng.bytes(count * dtype().itemsize), dtype).copy()
        x[: count // 2] = rng.normal(size=count // 2) * rng.choice([0.3, 3, 40, 300], count // 2)
        x[-1000:] = np.arange(1000) * (np.pi / 2)
        y = np.where(
            rng.random(count) < 0.5, rng.normal(size=count) * 4, rng.integers(-9, 9, count)
        ).astype(dtype)
        x[: len(SPECIAL) ** 2], y[: len(SPECIAL) ** 2] = (
            a.ravel() for a in np.meshgrid(SPECIAL, SPECIAL)
        )
        ops = [(f" = math.{name} %a{', %b' * (name == 'powf')} : {{t}}", type) for name in EXACT]
        outputs = [np.zeros(count, dtype) for _ in ops]
        native(program(type, ops, count, lanes))(x, y, y, *outputs)
        for (name, exact), got in zip(EXACT.items(), outputs):
            want = exact(*(np.longdouble(a) for a in (x, y)[: 1 + (name == "powf")]))
            rounded = want.astype(dtype)
            special = ~np.isfinite(rounded) | (want == 0)
            assert_same_bits(rounded[special], got[special], name)
            errors = np.where(special, 0, abs(got - want) / np.spacing(abs(rounded)))
            assert errors.max() <= 4, (name, x[errors.argmax()], errors.max())


def test_scaling_casts():
    functions = both("""!h = tensor<?xf16>  !s = tensor<?xf32>
    func.func @f(%x: !s, %scale: !s) -> (!h, !h, !s) {
      %near = arith.scaling_truncf %x, %scale : !s, !s to !h
      %down = arith.scaling_truncf %x, %scale downward : !s, !s to !h
      %wide = arith.scaling_extf %near, %scale : !h, !s to !s
      return %near, %down, %wide : !h, !h, !s }""")  # fmt: skip
    numbers = np.float32([0, -0.3, 7.9, 1e-40, 1e-6, 3e38, np.inf, np.nan])
    assert isinstance(assert_agree(functions, numbers.repeat(8), np.tile(numbers, 8)), list)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="runs code for x86")
@pytest.mark.parametrize("type", FLOATS)
def test_the_oldest_processor_computes_on_each_float(type, monkeypatch):
    oldest = jit.target_machine("x86-64")
    monkeypatch.setattr(jit, "target_machine", lambda: oldest)
    t = f"tensor<9x{type}>"
    text = f"""func.func @f(%x: {t}) -> {t} {{
      %y = linalg.mul ins(%x, %x : {t}, {t}) outs(%x : {t}) -> {t}
      return %y : {t}
    }}"""
    assert_agree(both(text), np.linspace(-3, 100, 9).astype(FLOATS[type]))
