"""Structured ops: what random generics do not reach, and how the common ones are run."""

import tracemalloc

import ml_dtypes
import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import xdsl_ext
from xdsl_ext.calling.errors import ExecutionError
from xdsl_ext.execution.fast.structured import contraction, shortcuts

NAMES = {"bool": "i1", "bfloat16": "bf16", "float8_e5m2": "f8E5M2"}
rng = np.random.default_rng(0)


def element(array):
    return NAMES.get(array.dtype.name, f"{array.dtype.kind}{8 * array.itemsize}")


def type_of(array, kind):
    if not isinstance(array, np.ndarray):
        return element(array)
    return f"{kind}<{'?x' * array.ndim}{element(array)}>"


def staged(op, inputs, outputs, body="", *, kind="tensor", extra=(), rest=""):
    """The function of one op on %a0, %a1, ...; in a body their elements are %e0, %e1, ..."""
    operands = [*inputs, *outputs]
    types = [type_of(array, kind) for array in [*operands, *extra]]
    first, end = len(inputs), len(operands)

    def listed(start, stop):
        return f"{', '.join(f'%a{n}' for n in range(start, stop))} : {', '.join(types[start:stop])}"

    results = ", ".join(types[first:end]) if kind == "tensor" else ""
    names = ", ".join(f"%r{n}" for n in range(len(outputs))) if results else ""
    elements = ", ".join(f"%e{n}: {element(array)}" for n, array in enumerate(operands))
    region = f"{{\n^bb0({elements}):\n{body}\n}}" if body else ""
    arrow = f"-> ({results})" if body and results else f"-> {results}" if results else ""
    text = f"""func.func @f({", ".join(f"%a{n}: {t}" for n, t in enumerate(types))}) -> ({results}) {{
      {names} {"=" * bool(names)} {op} ins({listed(0, first)}) outs({listed(first, end)}) {region} {arrow}
      return {f"{names} : {results}" if results else ""}
    }}
    {rest}"""
    module = xdsl_ext.parse(text)
    return lambda **options: xdsl_ext.function(module, "f", **options)(*operands, *extra)


def run(*arguments, **options):
    return staged(*arguments, **options)()


def generic(loops, *maps):
    """A capital letter in `loops` is a reduction."""
    dims = ", ".join(loops.lower())
    spelled = ", ".join(f"affine_map<({dims}) -> ({map})>" for map in maps)
    kinds = ", ".join('"reduction"' if loop.isupper() else '"parallel"' for loop in loops)
    return f"linalg.generic {{indexing_maps = [{spelled}], iterator_types = [{kinds}]}}"


def floats(*shape, dtype=np.float32):
    return rng.integers(-4, 5, shape).astype(dtype)


def product_body(combine="addf", multiply="mulf", type="f32"):
    return f"""%p = arith.{multiply} %e0, %e1 : {type}
               %s = arith.{combine} %e2, %p : {type}
               linalg.yield %s : {type}"""


@pytest.fixture
def products(monkeypatch):
    """The calls that reach the matrix product."""
    calls, matmul = [], contraction.matmul
    for module in contraction, shortcuts:
        monkeypatch.setattr(module, "matmul", lambda *args: calls.append(args) or matmul(*args))
    return calls


@pytest.mark.parametrize(
    "formula", ["ik,kj->ij", "ki,jk->ji", "bik,kjb->ijb", "ikl,ljk->ij", "ik,k->i", "k,k->"]
)
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.float16, ml_dtypes.bfloat16])
def test_contractions(formula, dtype, products):
    extents = {"b": 2, "i": 3, "j": 4, "k": 5, "l": 2}
    terms = formula.replace("->", ",").split(",")
    a, b, c = (floats(*map(extents.get, term), dtype=dtype) for term in terms)
    loops = "".join(n if n in terms[2] else n.upper() for n in extents if n in formula)
    result = run(generic(loops, *map(", ".join, terms)), [a, b], [c], product_body(type=element(c)))
    assert result.dtype == dtype
    assert np.array_equal(result, np.einsum(formula, a.astype(float), b.astype(float)) + c)
    assert bool(products) == (c.itemsize >= 4)


@pytest.mark.parametrize("dtype", [np.int8, np.int16, np.int32, np.int64])
def test_integer_products_wrap_exactly(dtype, products):
    limits = np.iinfo(dtype)
    shapes = (5, 700), (700, 6), (5, 6)
    a, b, c = (rng.integers(limits.min, limits.max, s, dtype, endpoint=True) for s in shapes)
    a[0], b[:, 0] = limits.min, limits.min
    assert np.array_equal(run("linalg.matmul", [a, b], [c]), a @ b + c)
    assert products


def test_quantised_convolution(products):
    x, k = rng.integers(-128, 128, (2, 9, 9, 3), np.int8), rng.integers(-128, 128, (3, 2, 3, 4), np.int8)  # fmt: skip
    op = "linalg.conv_2d_nhwc_hwcf_q {strides = dense<2> : tensor<2xi64>, dilations = dense<[1, 2]> : tensor<2xi64>}"
    result = run(op, [x, k, np.int32(-100), np.int32(7)], [np.ones((2, 4, 4, 4), np.int32)])
    windows = sliding_window_view(x.astype(int) + 100, (3, 3), axis=(1, 2))[:, ::2, ::2, :, :, ::2]
    assert np.array_equal(result, np.einsum("nhwcij,ijcf->nhwf", windows, k.astype(int) - 7) + 1)
    assert products


@pytest.mark.parametrize(
    "op, shapes, dtypes, body",
    [
        ("linalg.conv_2d_nhwc_hwcf", [(2, 100, 100, 16), (7, 7, 16, 8), (2, 94, 94, 8)], "fff", ""),
        ("linalg.conv_2d_nchw_fchw", [(2, 16, 100, 100), (8, 16, 7, 7), (2, 8, 94, 94)], "bbi", ""),
        ("linalg.conv_2d", [(400, 400), (9, 9), (392, 392)], "fff", ""),
        ("linalg.depthwise_conv_2d_nhwc_hwc", [(1, 100, 100, 16), (5, 5, 16), (1, 96, 96, 16)], "fff", ""),
        ("linalg.pooling_nchw_max", [(1, 16, 100, 100), (5, 5), (1, 16, 96, 96)], "fff", ""),
        ("linalg.matmul", [(600, 600)] * 3, "bbi", ""),
        ("linalg.matmul", [(600, 600)] * 3, "eee", ""),
        ("linalg.dot", [(10**6,), (10**6,), ()], "bbl", ""),
        (generic("ijK", "i, k", "k, j", "i, j"), [(256, 256)] * 3, "fff", product_body("minimumf", "addf")),
        (generic("ijK", "i, k", "k, j", "i, j"), [(256, 256)] * 3, "fff", product_body("subf")),
    ],
)  # fmt: skip
def test_no_reduction_materialises_its_iteration_space(op, shapes, dtypes, body):
    a, b, c = (floats(*shape, dtype=dtype) for shape, dtype in zip(shapes, dtypes))
    call = staged(op, [a, b], [c], body)
    tracemalloc.start()
    try:
        call()
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak <= 2 * (a.nbytes + b.nbytes + c.nbytes)  # beside the arguments


def test_argmax_takes_the_first_of_equals():
    x = floats(6, 40)
    body = """%j = linalg.index 1 : index
              %n = arith.index_cast %j : index to i64
              %better = arith.cmpf ogt, %e0, %e1 : f32
              %max = arith.select %better, %e0, %e1 : f32
              %at = arith.select %better, %n, %e2 : i64
              linalg.yield %max, %at : f32, i64"""
    outputs = [np.full(6, -np.inf, np.float32), np.zeros(6, np.int64)]
    best, at = run(generic("iJ", "i, j", "i", "i"), [x], outputs, body)
    assert np.array_equal(best, x.max(1)) and np.array_equal(at, x.argmax(1))


@pytest.mark.parametrize("name, sign", [("maximumf", False), ("minimumf", True)])
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_extrema_order_the_zeros_and_keep_nan(name, sign, dtype):
    other = 0.0 if sign else -0.0
    x = np.full((3, 5000), other, dtype)
    x[0, 17], x[1, 99] = -other, np.nan
    t = element(x)
    body = f"%m = arith.{name} %e0, %e1 : {t}\nlinalg.yield %m : {t}"
    reduced = run(generic("iJ", "i, j", "i"), [x], [np.full(3, other, dtype)], body)
    assert np.signbit(reduced[[0, 2]]).tolist() == [sign, not sign] and np.isnan(reduced[1])
    with_scalar = generic("ij", "i, j", "", "i, j")
    assert run(with_scalar, [x, dtype(other)], [x], body).tobytes() == x.tobytes()
    assert np.isnan(run(with_scalar, [x, dtype(np.nan)], [x], body)).all()


@pytest.mark.parametrize("dtype", [np.float32, np.int8, np.bool_, ml_dtypes.bfloat16])
def test_select_on_large_arrays(dtype):
    mask, a, b = rng.random((90, 70)) < 0.5, floats(90, 1, dtype=dtype)[:, 0], floats(90, 70, dtype=dtype)  # fmt: skip
    body = f"%s = arith.select %e0, %e1, %e2 : {element(a)}\nlinalg.yield %s : {element(a)}"
    result = run(generic("ij", "i, j", "i", "i, j"), [mask, a], [b], body)
    assert result.tobytes() == np.where(mask, a[:, None], b).tobytes()


@pytest.mark.parametrize("kind", ["tensor", "memref"])
@pytest.mark.parametrize("shape", [(3, 4, 5), (3, 0, 5)])
def test_softmax(kind, shape):
    x, out = floats(*shape) * 40, floats(*shape)
    result = run("linalg.softmax dimension(1)", [x], [out], kind=kind)
    weights = np.exp(x.astype(float))
    want = weights / weights.sum(1, keepdims=True)
    np.testing.assert_allclose(out if result is None else result, want, atol=1e-6)


def test_a_branch_runs_only_where_it_is_taken():
    body = """%zero = arith.constant 0 : i32
              %safe = arith.cmpi ne, %e1, %zero : i32
              %q = scf.if %safe -> i32 {
                cf.assert %safe, "taken wrongly"
                %d = arith.divsi %e0, %e1 : i32
                scf.yield %d : i32
              } else {
                scf.yield %zero : i32
              }
              linalg.yield %q : i32"""
    a, b = np.int32([6, -7]), np.int32([3, 0, 2])
    result = run(generic("ij", "i", "j", "i, j"), [a, b], [np.ones((2, 3), np.int32)], body)
    assert result.tolist() == [[2, 0, 3], [-2, 0, -3]]


def test_effects_happen_in_the_order_of_the_loops():
    seen = []
    body = """func.call @see(%e0) : (f32) -> ()
              %sum = memref.load %a2[] : memref<f32>
              %new = arith.addf %sum, %e0 : f32
              memref.store %new, %a2[] : memref<f32>
              linalg.yield %new : f32"""
    x, out, total = floats(3, 4), floats(4, 3), np.zeros((), np.float32)
    rest = "func.func private @see(f32)"
    call = staged(generic("ij", "j, i", "i, j"), [x], [out], body, kind="memref", extra=[total], rest=rest)  # fmt: skip
    call(externals={"see": seen.append})
    assert seen == x.T.ravel().tolist()
    assert np.array_equal(out.ravel(), x.T.cumsum()) and total == x.sum()


def test_a_body_sees_what_earlier_iterations_stored():
    body = """%i = linalg.index 0 : index
              %before = affine.max affine_map<(i) -> (i - 1, 0)>(%i)
              %last = memref.load %a1[%before] : memref<?xf32>
              %sum = arith.addf %last, %e0 : f32
              linalg.yield %sum : f32"""
    x, out = floats(9), np.zeros(9, np.float32)
    run(generic("i", "i", "i"), [x], [out], body, kind="memref")
    assert np.array_equal(out, x.cumsum())


def test_a_body_reaches_its_output_through_a_global():
    text = """memref.global @g : memref<4xi32> = dense<1>
    func.func @f() -> i32 {
      %out = memref.get_global @g : memref<4xi32>
      linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]} outs(%out : memref<4xi32>) {
      ^bb0(%old: i32):
        %g = memref.get_global @g : memref<4xi32>
        %first = affine.apply affine_map<() -> (0)>()
        %value = memref.load %g[%first] : memref<4xi32>
        %sum = arith.addi %value, %old : i32
        linalg.yield %sum : i32
      }
      %last = affine.load %out[3] : memref<4xi32>
      return %last : i32
    }"""
    assert xdsl_ext.function(xdsl_ext.parse(text), "f")() == 3


def test_a_body_with_a_loop_and_a_structured_op():
    body = """%i = linalg.index 0 : index
              %zero = arith.constant 0 : index
              %one = arith.constant 1 : index
              %power = scf.for %n = %zero to %i step %one iter_args(%p = %e1) -> f32 {
                %q = arith.mulf %p, %e0 : f32
                scf.yield %q : f32
              }
              %start = tensor.from_elements %power : tensor<f32>
              %sum = linalg.reduce { arith.addf } ins(%a0 : tensor<?xf32>) outs(%start : tensor<f32>) dimensions = [0]
              %r = tensor.extract %sum[] : tensor<f32>
              linalg.yield %r : f32"""
    x = floats(4)
    result = run(generic("i", "i", "i"), [x], [np.ones(4, np.float32)], body)
    assert np.array_equal(result, x ** np.arange(4) + x.sum())


@pytest.mark.parametrize("size", [4, 2**16])
def test_an_update_in_a_body_is_not_seen_by_earlier_ops(size):
    body = """%zero = arith.constant 0 : index
              %five = arith.constant 5 : i32
              %i = arith.index_cast %e0 : i32 to index
              %table = tensor.from_elements %five, %five : tensor<2xi32>
              %old = tensor.extract %table[%i] : tensor<2xi32>
              %ten = arith.addi %five, %five : i32
              %changed = tensor.insert %ten into %table[%zero] : tensor<2xi32>
              %new = tensor.extract %changed[%i] : tensor<2xi32>
              %r = arith.subi %new, %old : i32
              linalg.yield %r : i32"""
    x = np.zeros(size, np.int32)
    assert (run(generic("i", "i", "i"), [x], [x], body) == 5).all()


@pytest.mark.parametrize("name", ["maximumf", "minimumf"])
@pytest.mark.parametrize("bound", [0.0, -0.0, 1.0, np.inf])
@pytest.mark.parametrize("operands", ["%e0, %e1", "%e1, %e0"])
def test_an_extremum_with_a_scalar_is_as_with_an_array(name, bound, operands):
    x = np.float32([0.0, -0.0, 1, -1, np.inf, -np.inf, 1e-45, -1e-45] * 1000)
    body = f"%m = arith.{name} {operands} : f32\nlinalg.yield %m : f32"
    with_scalar = run(generic("i", "i", "", "i"), [x, np.float32(bound)], [x], body)
    with_array = run(generic("i", "i", "i", "i"), [x, np.full_like(x, bound)], [x], body)
    assert with_scalar.tobytes() == with_array.tobytes()


LOOKUP = """%i = arith.index_cast %e0 : i32 to index
            %v = tensor.extract %a0[%i] : tensor<?xi32>
            linalg.yield %v : i32"""
ASSERTION = """%positive = arith.cmpi sgt, %e0, %e1 : i32
               cf.assert %positive, "too small"
               linalg.yield %e0 : i32"""
DIVISION = """%q = arith.divui %e1, %e0 : i32
              linalg.yield %q : i32"""


@pytest.mark.parametrize("size", [4, 2**20])
@pytest.mark.parametrize(
    "body, last, message",
    [
        (LOOKUP, -1, r":5:.*'tensor.extract' op index \[-1\] is out of bounds"),
        (LOOKUP, 2**20, r":5:.*'tensor.extract' op index \[1048576\] is out of bounds"),
        (ASSERTION, 0, ":5:.*'cf.assert' op failed: too small"),
        (DIVISION, 0, ":4:.*'arith.divui' op divides by zero"),
    ],
)
def test_a_fault_in_a_body_names_its_op(body, last, message, size):
    x = np.ones(size, np.int32)
    x[-1] = last
    with pytest.raises(ExecutionError, match=message):
        run(generic("i", "i", "i"), [x], [np.zeros(size, np.int32)], body)


@pytest.mark.parametrize(
    "op, shapes, body, message",
    [
        ("linalg.matmul", [(2, 3), (4, 5), (2, 5)], "", "#1 has the shape 4x5, but dimension 0 must have size 3"),
        ("linalg.add", [(3,), (1,), (3,)], "", "#1 has the shape 1, but dimension 0 must have size 3"),
        ("linalg.add", [(0,), (0,), (3,)], "", "#2 has the shape 3, but dimension 0 must have size 0"),
        ("linalg.conv_1d", [(5,), (3,), (4,)], "", "#0 has the shape 5, but index 5 of dimension 0 is out of bounds"),
        (generic("i", "2 - i", "i", "i"), [(4,)] * 3, product_body(), "index -1 of dimension 0 is out of bounds"),
        (generic("i", "i floordiv 2", "i", "i"), [(2,), (6,), (6,)], product_body(), r"index \[2\] is out of bounds"),
        (generic("i", "i", "i", "i mod 4"), [(6,), (6,), (3,)], product_body(), r"index \[3\] is out of bounds"),
        (generic("i", "i mod 0", "i", "i"), [(2,)] * 3, product_body(), "divides by zero"),
        ("linalg.softmax dimension(0)", [(2,), (3,)], "", "input of shape 2 and an output of shape 3"),
    ],
)  # fmt: skip
def test_shapes_that_do_not_fit(op, shapes, body, message):
    *inputs, output = (floats(*shape) for shape in shapes)
    with pytest.raises(ExecutionError, match=f":2:.*'linalg.*{message}"):
        run(op, inputs, [output], body)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, ml_dtypes.float8_e5m2])
@pytest.mark.parametrize("formula", ["ik,kj->ij", "ikl,lk->i", "k,k->"])
@pytest.mark.parametrize("combine", ["addf", "mulf"])
def test_a_narrow_reduction_rounds_each_step_in_order(formula, dtype, combine):
    extents = {"i": 3, "j": 2, "k": 200, "l": 3}
    terms = formula.replace("->", ",").split(",")
    a, b, c = (rng.uniform(0.8, 1.2, [*map(extents.get, t)]).astype(dtype) for t in terms)
    loops = [loop for loop in extents if loop in formula]
    expected = c.copy()
    for point in np.ndindex(*map(extents.get, loops)):
        x, y, z = (tuple(point[loops.index(loop)] for loop in term) for term in terms)
        term = a[x] * b[y]
        expected[z] = expected[z] + term if combine == "addf" else expected[z] * term
    kinds = "".join(loop if loop in terms[2] else loop.upper() for loop in loops)
    body = product_body(combine, type=element(c))
    assert np.array_equal(run(generic(kinds, *map(", ".join, terms)), [a, b], [c], body), expected)


@pytest.mark.parametrize(("dtype", "total"), [(np.float16, 2048), (ml_dtypes.bfloat16, 256)])
def test_a_narrow_softmax_rounds_each_step(dtype, total):
    x = np.zeros((2, 4096), dtype)
    assert np.all(run("linalg.softmax dimension(1)", [x], [x]) == 1 / total)
