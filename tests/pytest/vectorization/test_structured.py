"""What each kind of structured op becomes, that it keeps its values, and what is refused."""

import numpy as np
import pytest

import xdsl_ext
from tests import oracle
from tests.pytest.execution.test_scalars import cases, module_text
from tests.pytest.vectorization.schedules import (
    assert_same_values,
    children,
    count,
    patterns,
    scheduled,
    vectorize,
)
from xdsl_ext import DiagnosticError


def named(op, *shapes, element="i32", result=None, kind="tensor"):
    elements = [element] * (len(shapes) - 1) + [result or element]
    *inputs, output = types = [f"{kind}<{s and s + 'x'}{e}>" for s, e in zip(shapes, elements)]
    names = [f"%a{n}" for n in range(len(types))]
    arguments = ", ".join(map(": ".join, zip(names, types)))
    text = f"linalg.{op} ins({', '.join(names[:-1])} : {', '.join(inputs)}) outs({names[-1]} : {output})"
    if kind == "memref":
        return f"func.func @f({arguments}) {{\n{text}\nreturn }}"
    return f"func.func @f({arguments}) -> {output} {{\n%y = {text} -> {output}\nreturn %y : {output} }}"


def generic(body, output="i", element="i32", iterators='"parallel", "reduction"'):
    """Over the loops (i, j), with `%x` from a 3x4 input and `%acc` from the output."""
    size = {"i": "3x", "i, j": "3x4x", "i + j": "6x", "": ""}[output]
    out = f"tensor<{size}{element}>"
    return f"""
    func.func private @external(i32) -> i32
    func.func @f(%a: tensor<3x4x{element}>, %o: {out}) -> {out} {{
      %y = linalg.generic {{indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> ({output})>],
          iterator_types = [{iterators}]}} ins(%a : tensor<3x4x{element}>) outs(%o : {out}) {{
      ^bb0(%x: {element}, %acc: {element}):
        %i = linalg.index 0 : index
        %j = linalg.index 1 : index
        {body}
        linalg.yield %r : {element}
      }} -> {out}
      return %y : {out}
    }}"""


STRIDED = "{strides = dense<2> : tensor<2xi64>, dilations = dense<2> : tensor<2xi64>}"
NAMED = [
    ("matmul", ("2x3", "3x4", "2x4"), "vector.contract"),
    ("batch_matmul", ("2x2x3", "2x3x4", "2x2x4"), "vector.contract"),
    ("batch_reduce_matmul", ("2x2x3", "2x3x4", "2x4"), "vector.contract"),
    ("matvec", ("2x3", "3", "2"), "vector.contract"),
    ("vecmat", ("3", "3x2", "2"), "vector.contract"),
    ("dot", ("5", "5", ""), "vector.contract"),
    ("mmt4d", ("1x2x2x3", "2x2x4x3", "1x2x2x4"), "vector.contract"),
    ("conv_1d", ("6", "3", "4"), "vector.contract"),
    (f"conv_2d_nchw_fchw {STRIDED}", ("1x2x5x5", "3x2x2x2", "1x3x2x2"), "vector.contract"),
    ("depthwise_conv_1d_nwc_wc", ("1x4x3", "1x3", "1x4x3"), "vector.contract"),
    (f"pooling_nhwc_max {STRIDED}", ("1x5x5x2", "2x2", "1x2x2x2"), "vector.multi_reduction"),
    ("copy", ("", ""), "vector.transfer_write"),
]
LOWERINGS = [
    f"vector.lower_contraction lowering_strategy = {strategy}"
    for strategy in ("outerproduct", '"dot"', "parallelarith")
]


@pytest.mark.parametrize("kind", ["tensor", "memref"])
@pytest.mark.parametrize(("op", "shapes", "expected"), NAMED, ids=lambda x: str(x).split()[0])
def test_named_ops(op, shapes, expected, kind):
    payload = named(op, *shapes, kind=kind)
    after = scheduled(payload, vectorize())
    assert count(after, expected) == 1 and "linalg" not in str(after)
    assert_same_values(payload, after)


@pytest.mark.parametrize("lowering", LOWERINGS)
def test_a_lowered_contraction_of_narrow_floats_rounds_as_the_original(lowering):
    ops = [named(op, *shapes, element="f16") for op, shapes, _ in NAMED[:6]]
    payload = "\n".join(text.replace("@f", f"@f{n}") for n, text in enumerate(ops))
    after = scheduled(payload, vectorize() + patterns(lowering, "vector.lower_outerproduct"))
    assert not count(after, "vector.contract") and not count(after, "vector.fma")
    assert_same_values(payload, after)


@pytest.mark.parametrize(("narrow", "wide"), [("i1", "i32"), ("i8", "i32"), ("f16", "f32")])
def test_extensions_go_into_a_contraction_and_come_out_again(narrow, wide):
    payload = named("matmul", "2x3", "3x4", "2x4", element=narrow, result=wide)
    step = children("fold_type_extensions_into_contract")
    folded, lowered = scheduled(payload, step), scheduled(payload, step + patterns(LOWERINGS[0]))
    assert "arith.ext" not in str(folded) and "arith.ext" in str(lowered)
    for after in (folded, lowered):
        assert_same_values(payload, after, exact=wide == "i32")


@pytest.mark.parametrize("type", ["f32", "i16"])
def test_each_scalar_op_has_a_vector_form(type):
    own = [case for case in cases(type) if "llvm." not in case.op]
    t, numbers = "tensor<4xi64>", range(len(own))
    types = ", ".join(t for _ in own)
    calls = (
        f"%r{n} = func.call @f{n}(%x, %y, %z, %z) : ({t}, {t}, {t}, {t}) -> {t}" for n in numbers
    )
    payload = f"""{module_text(own).replace("?", "4")}
    func.func @all(%x: {t}, %y: {t}, %z: {t}) -> ({types}) {{
      {" ".join(calls)}
      return {", ".join(f"%r{n}" for n in numbers)} : {types}
    }}"""
    modules = xdsl_ext.parse(payload), scheduled(payload, vectorize())
    arguments = np.array([[9, 7, 5, 3], [1, 2, 3, 4], [4, 6, 8, 5]])
    results = (xdsl_ext.function(module, "all")(*arguments) for module in modules)
    assert [case.op for case, want, got in zip(own, *results) if (want != got).any()] == []


@pytest.mark.parametrize(
    ("indices", "expected"),
    [
        ("%i, %j", "vector.transfer_read"),
        ("%one, %j", "vector.transfer_read"),
        ("%i, %i", "vector.gather"),
        ("%one, %twice", "vector.gather"),
        ("%i, %data", "vector.gather"),
        ("%one, %one", "tensor.extract"),
    ],
)
def test_an_extract_in_the_body(indices, expected):
    body = f"""
    %one = arith.constant 1 : index
    %twice = arith.addi %i, %i : index
    %data = arith.index_cast %x : i32 to index
    %r = tensor.extract %table[{indices}] : tensor<3x8xi32>"""
    payload = generic(body, "i, j").replace("%o: ", "%table: tensor<3x8xi32>, %o: ")
    after = scheduled(payload, vectorize("{vectorize_nd_extract}"))
    (reader,) = (use.operation for use in after.body.block.last_op.args[1].uses)
    assert reader.name == expected or (
        reader.name == "tensor.collapse_shape" and count(after, expected)
    )
    assert_same_values(payload, after)


def test_any_body_will_do_if_no_element_is_written_twice():
    payload = generic("%r = arith.subi %x, %acc : i32").replace("3x4", "3x1")
    assert_same_values(payload, scheduled(payload, vectorize()))


def test_a_reduction_of_a_term_that_does_not_vary_counts_each_iteration():
    payload = generic("%c = arith.constant 5 : i32\n%r = arith.addi %acc, %c : i32", "")
    assert_same_values(payload, scheduled(payload, vectorize()))


def on_views(source, target, maps=("i", "i")):
    """Adds one view of `%m` to another."""
    types = [f"memref<4xi32, strided<[{stride}], offset: {at}>>" for at, stride in (source, target)]
    views = (
        f"{name} = memref.subview %m[{at}] [4] [{stride}] : memref<9xi32> to {type}"
        for name, (at, stride), type in zip(("%from", "%to"), (source, target), types)
    )
    operand = "%to" if source == target else "%from"
    return f"""
    func.func @f(%m: memref<9xi32>) {{
      {chr(10).join(views)}
      linalg.generic {{indexing_maps = [affine_map<(i) -> ({maps[0]})>, affine_map<(i) -> ({maps[1]})>],
          iterator_types = ["parallel"]}} ins({operand} : {types[0]}) outs(%to : {types[1]}) {{
      ^bb0(%x: i32, %old: i32):
        %r = arith.addi %x, %old : i32
        linalg.yield %r : i32
      }}
      return
    }}"""


@pytest.mark.parametrize("views", [((1, 1), (1, 1)), ((0, 1), (4, 1))], ids=["same", "disjoint"])
def test_views_of_one_buffer_that_do_not_interfere(views):
    assert_same_values(on_views(*views), scheduled(on_views(*views), vectorize()))


def test_arguments_that_must_be_distinct_are_marked():
    after = scheduled(named("copy", "4", "4", kind="memref"), vectorize())
    x = np.arange(5, dtype=np.int32)
    with pytest.raises(DiagnosticError, match="overlap"):
        xdsl_ext.function(after, "f")(x[:4], x[1:])


NOT_REDUCED = "not reduced by one sum"
REFUSED = {
    "subtracts": (generic("%r = arith.subi %acc, %x : i32"), NOT_REDUCED),
    "doubles": (generic("%r = arith.addi %acc, %acc : i32"), NOT_REDUCED),
    "keeps the last": (
        generic("%r = arith.addi %x, %x : i32", iterators='"parallel", "parallel"'),
        NOT_REDUCED,
    ),
    "two combiners": (
        generic("%t = arith.muli %acc, %x : i32\n%r = arith.addi %t, %x : i32"),
        NOT_REDUCED,
    ),
    "term from the sum": (
        generic("%t = arith.muli %acc, %x : i32\n%r = arith.addi %acc, %t : i32"),
        NOT_REDUCED,
    ),
    "scatters": (generic("%r = arith.addi %acc, %x : i32", "i + j"), "write the same element"),
    "calls": (generic("%r = func.call @external(%x) : (i32) -> i32", "i, j"), "has effects"),
    "guards a division": (
        generic(
            """%c = arith.cmpi ne, %x, %acc : i32
            %r = scf.if %c -> i32 {
              %d = arith.subi %x, %acc : i32
              %q = arith.divsi %x, %d : i32
              scf.yield %q : i32
            } else {
              scf.yield %x : i32
            }""",
            "i, j",
        ),
        "'scf.if' has no vector form",
    ),
    "extracts": (
        generic("%r = tensor.extract %a[%i, %j] : tensor<3x4xi32>", "i, j"),
        "vectorize_nd_extract",
    ),
    "dynamic": (named("copy", "?", "?"), "dynamic"),
    "empty": (named("copy", "0", "0"), "no iterations"),
    "complex": (named("copy", "2", "2", element="complex<f32>"), "no transfer can move"),
    "wide window": (named("conv_1d", "4000", "2000", "2001"), "2000 transfers"),
    "shifted": (on_views((0, 1), (1, 1)), "may overlap"),
    "reversed in place": (on_views((0, 1), (0, 1), ("3 - i", "i")), "may overlap"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_refusals(name):
    payload, reason = REFUSED[name]
    with pytest.raises(DiagnosticError, match=f"Attempted to vectorize, but failed: .*{reason}"):
        scheduled(payload, vectorize())
    assert "vector." not in str(scheduled(payload, children()))


@pytest.mark.parametrize(
    ("sizes", "message"),
    [
        ("[0]", "not positive"),
        ("[2]", "less than the extent"),
        ("[4, 4]", "1 loops, for 2 vector sizes"),
    ],
)
def test_vector_sizes_other_than_the_extents(sizes, message):
    with pytest.raises(DiagnosticError, match=message):
        scheduled(named("copy", "4", "4"), vectorize(f"vector_sizes {sizes}"))


def test_one_op_may_read_the_result_of_another():
    body = "%r = tensor.extract %first[%j] : tensor<4xi32>"
    first = "%first = linalg.add ins(%b, %b : tensor<4xi32>, tensor<4xi32>) outs(%b : tensor<4xi32>) -> tensor<4xi32>"
    payload = (
        generic(body, "i, j")
        .replace("%o: ", "%b: tensor<4xi32>, %o: ")
        .replace("%y =", f"{first}\n%y =")
    )
    assert_same_values(payload, scheduled(payload, vectorize()))


@pytest.mark.mlir
def test_mlir_accepts_the_result():
    ops = (named(op, *shapes).replace("@f", f"@f{n}") for n, (op, shapes, _) in enumerate(NAMED))
    assert "vector.contract" in oracle.generic(str(scheduled("\n".join(ops), vectorize())))
