"""A folded constant has the bits that the op would have computed."""

import itertools

import numpy as np
import pytest

import xdsl_ext


def folded(lines, results):
    """Canonicalise a function that returns `results`, by name and type. Its bits must stay."""
    types = ", ".join(results.values())
    body = "\n".join([*lines, f"return {', '.join(results)} : {types}"])
    module = xdsl_ext.parse(f"func.func @f() -> ({types}) {{\n{body}\n}}")

    def bits():
        found = xdsl_ext.function(module, "f")()
        return [np.asarray(x).tobytes() for x in (found if len(results) > 1 else [found])]

    want = bits()
    xdsl_ext.run_passes(module, "canonicalize")
    assert dict(zip(results, bits())) == dict(zip(results, want))
    return {op.name for op in module.body.block.first_op.body.ops} - {"func.return"}


def on_all_pairs(type, lefts, rights, operations):
    """Fold each operation on two tensors that hold every pair of the numbers."""
    pairs = list(itertools.product(lefts, rights))
    shaped = f"tensor<{len(pairs)}x{{}}>".format
    lines = [
        f"%{name} = arith.constant dense<[{', '.join(map(str, side))}]> : {shaped(type)}"
        for name, side in zip("ab", zip(*pairs))
    ]
    lines += [f"%r{n} = arith.{op} %a, %b : {shaped(type)}" for n, op in enumerate(operations)]
    results = {f"%r{n}": shaped("i1" if "cmp" in op else type) for n, op in enumerate(operations)}
    return folded(lines, results)


@pytest.mark.parametrize(("type", "width"), [("i4", 4), ("i8", 8), ("i32", 32), ("index", 64)])
def test_integers_wrap(type, width):
    half = 2 ** (width - 1)
    numbers = [-half, 1 - half, -3, -1, 0, 1, 2, half - 1]
    total = ["addi", "subi", "muli", "andi", "ori", "xori", "minsi", "maxsi", "minui", "maxui"]
    total += [
        f"cmpi {p}," for p in ["eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"]
    ]
    divisions = ["divsi", "divui", "remsi", "remui", "floordivsi", "ceildivsi", "ceildivui"]
    for rights, operations in [
        (numbers, total),
        ([n for n in numbers if n not in (0, -1)], divisions),
        ([0, 1, width - 1], ["shli", "shrsi", "shrui"]),
    ]:
        assert on_all_pairs(type, numbers, rights, operations) == {"arith.constant"}


@pytest.mark.parametrize("type", ["f16", "bf16", "f32", "f64"])
def test_floats_round_once(type):
    numbers = ["-0.0", "0.1", "1.0", "-3.0", "60000.0", "1.0e-7", "1.001"]
    operations = [
        "addf",
        "subf",
        "mulf",
        "divf",
        "remf",
        "maximumf",
        "minimumf",
        "maxnumf",
        "minnumf",
    ]
    operations += [
        f"cmpf {p}," for p in ["oeq", "ogt", "ole", "one", "ord", "ueq", "ult", "uge", "une", "uno"]
    ]
    assert on_all_pairs(type, numbers, numbers[1:], operations) == {"arith.constant"}
    assert on_all_pairs(type, ["0.0", "-0.0"], ["0.0", "-0.0"], ["addf", "maximumf", "minimumf"])


@pytest.mark.parametrize(
    ("type", "nan"), [("f16", "0x7D55"), ("bf16", "0xFFA1"), ("f32", "0x7F812345")]
)
def test_nans_keep_their_payloads(type, nan):
    lines = [
        f"%nan = arith.constant {nan} : {type}",
        f"%other = arith.constant {int(nan, 16) + 1:#X} : {type}".replace("0X", "0x"),
        "%c0 = arith.constant 0 : index",
        f"%negated = arith.negf %nan : {type}",
        f"%splat = tensor.splat %nan : tensor<2x{type}>",
        f"%dense = arith.constant dense<{nan}> : tensor<2x{type}>",
        f"%element = tensor.extract %dense[%c0] : tensor<2x{type}>",
        f"%slice = tensor.extract_slice %dense[0] [1] [1] : tensor<2x{type}> to tensor<1x{type}>",
    ]
    results = dict.fromkeys(["%nan", "%other", "%negated", "%element"], type)
    folded(lines, results | {"%splat": f"tensor<2x{type}>", "%slice": f"tensor<1x{type}>"})


@pytest.mark.parametrize(
    ("type", "left", "op", "right"),
    [
        ("i8", 1, "divsi", 0),
        ("i8", 1, "remui", 0),
        ("i8", -128, "divsi", -1),
        ("i8", 1, "shli", 8),
        ("f80", 1.0, "addf", 8.5e-22),
        ("f128", 1.0, "divf", 3.0),
        ("f32", 0.0, "divf", 0.0),
    ],
)
def test_what_is_undefined_or_inexact_stays(type, left, op, right):
    module = xdsl_ext.parse(f"""func.func @f() -> {type} {{
      %a = arith.constant {left} : {type}
      %b = arith.constant {right} : {type}
      %r = arith.{op} %a, %b : {type}
      return %r : {type}
    }}""")
    xdsl_ext.run_passes(module, "constant-fold-interp,canonicalize")
    assert f"arith.{op}" in str(module)


@pytest.mark.parametrize("number", [12345, -7, 2**62 + 5, -(2**63)])
def test_affine_maps_wrap(number):
    lines = [f"%key = arith.constant {number} : index"]
    exprs = ["(h * 6364136223846793005) mod 1009", "(h * 4) floordiv 4", "(h - 1) ceildiv 3"]
    lines += [f"%r{n} = affine.apply affine_map<(h) -> ({e})>(%key)" for n, e in enumerate(exprs)]
    lines += ["%r3 = affine.min affine_map<(h) -> (h, h * 2, h - 1)>(%key)"]
    assert folded(lines, {f"%r{n}": "index" for n in range(4)}) == {"arith.constant"}


@pytest.mark.parametrize("pipeline", ["canonicalize", "cse,dce"])
@pytest.mark.parametrize(
    "cycle",
    [
        """%a = tensor.cast %b : tensor<?xi32> to tensor<2xi32>
        %b = tensor.cast %a : tensor<2xi32> to tensor<?xi32>""",
        """%a = tensor.extract_slice %b[0] [2] [%n] : tensor<2xi32> to tensor<2xi32>
        %b = tensor.extract_slice %a[0] [2] [%n] : tensor<2xi32> to tensor<2xi32>""",
        """%a = tensor.expand_shape %b [[0]] output_shape [2] : tensor<2xi32> into tensor<2xi32>
        %b = tensor.collapse_shape %a [[0]] : tensor<2xi32> into tensor<2xi32>""",
    ],
)
def test_a_cycle_of_values_is_left_alone(cycle, pipeline):
    text = f'%n = "test.op"() : () -> index\n{cycle}\n"test.op"(%a) : (tensor<2xi32>) -> ()'
    module = xdsl_ext.parse(text)
    xdsl_ext.run_passes(module, pipeline)
    assert str(module) == str(xdsl_ext.parse(text))


@pytest.mark.parametrize(
    "step",
    [
        "affine.apply affine_map<(a) -> (a floordiv 2 + a mod 3)>({0})",
        "affine.min affine_map<(a) -> (a * 2, a ceildiv 3 + a mod 5)>({0})",
    ],
)
def test_a_chain_of_maps_does_not_grow_exponentially(step):
    lines = "\n".join(f"%v{n + 1} = {step.format(f'%v{n}')}" for n in range(24))
    text = f"func.func @f(%v0: index) -> index {{\n{lines}\nreturn %v24 : index\n}}"
    module = xdsl_ext.parse(text)
    want = xdsl_ext.function(module, "f")(2**61 + 7)
    xdsl_ext.run_passes(module, "canonicalize")
    assert xdsl_ext.function(module, "f")(2**61 + 7) == want
    assert len(str(module)) < 4 * len(text)
