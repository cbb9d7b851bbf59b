"""The passes with xDSL's names keep the values of programs that xDSL's own get wrong."""

import numpy as np
import pytest

import xdsl_ext
from tests.helpers import assert_keeps_values
from tests.pytest.transform.schedules import schedule
from tests.pytest.transform.test_cleanup import MASKED, PROGRAMS

CONSTANTS = "\n".join(f"%c{n} = arith.constant {n} : index" for n in range(9))


def function(parameters, result, body):
    returned = f"%r : {result}" if result else ""
    return (
        f"func.func @f({parameters}) -> ({result}) {{\n{CONSTANTS}\n{body}\nreturn {returned}\n}}"
    )


def call(text, pipeline, *arguments):
    """The module after the pipeline, which must not change what these arguments give."""
    module = xdsl_ext.parse(text)

    def run():
        copies = {id(x): x.copy() for x in arguments if isinstance(x, np.ndarray)}
        result = xdsl_ext.function(module, "f")(*(copies.get(id(x), x) for x in arguments))
        return [np.asarray(x).tolist() for x in (result, *copies.values())]

    want = run()
    xdsl_ext.run_passes(module, pipeline)
    assert run() == want
    return str(module)


@pytest.mark.parametrize("program", PROGRAMS.values(), ids=PROGRAMS)
def test_cleanups(program):
    assert_keeps_values(program, "control-flow-hoist,licm,cse,dce,canonicalize", exact=True)


@pytest.mark.parametrize(
    ("narrow", "wide", "number", "casts"),
    [
        ("f8E8M0FNU", "f16", 2.0**100, 5),
        ("f6E2M3FN", "f8E5M2", 1.125, 5),
        ("f4E2M1FN", "f8E8M0FNU", -3.0, 5),
        ("f8E8M0FNU", "bf16", 2.0**-127, 2),
        ("f8E4M3FN", "f16", 448.0, 2),
    ],
)
def test_an_extension_that_rounds_stays(narrow, wide, number, casts):
    body = f"""%a = arith.truncf %x : f32 to {narrow}
    %b = arith.extf %a : {narrow} to {wide}
    %c = arith.truncf %b : {wide} to {narrow}
    %back = arith.extf %c : {narrow} to f32
    %on = arith.extf %b : {wide} to f32
    %r = arith.cmpf oeq, %back, %on : f32"""
    module = call(function("%x: f32", "i1", body), "canonicalize,cse", number)
    assert module.count(" to ") == casts


def test_a_branch_chooses_between_tensors_of_two_shapes():
    body = "cf.cond_br %c, ^join(%a : T), ^join(%b : T) ^join(%r: T):"
    text = function("%a: T, %b: T, %c: i1", "T", body).replace("T", "tensor<?xf64>")
    call(text, "canonicalize", np.ones(4), np.zeros(2), False)


@pytest.mark.parametrize(("first", "second"), [(0, 1), (1, 0)])
def test_the_first_of_two_equal_cases_counts(first, second):
    cases = f"default: ^end(%c0 : index), 1: ^end(%c{first} : index), 1: ^end(%c{second} : index)"
    text = function("%k: i32", "index", f"cf.switch %k : i32, [{cases}] ^end(%r: index):")
    assert xdsl_ext.function(xdsl_ext.parse(call(text, "canonicalize", 1)), "f")(1) == first


def test_a_masked_op_stays_in_its_mask():
    module = xdsl_ext.parse(MASKED)
    xdsl_ext.run_passes(module, "cse,licm,dce,canonicalize")
    assert str(module).count("vector.reduction") == 2


@pytest.mark.parametrize("pipeline", ["licm", "loop-invariant-code-motion", "control-flow-hoist"])
@pytest.mark.parametrize("division", ["remsi", "floordivsi", "ceildivsi", "divui"])
def test_no_division_by_zero_is_made(pipeline, division):
    body = f"""%r = scf.for %i = %c0 to %n step %c1 iter_args(%s = %c0) -> index {{
      %q = arith.{division} %c5, %n : index
      scf.yield %q : index
    }}
    %runs = arith.cmpi ne, %n, %c0 : index
    %other = scf.if %runs -> index {{
      %q = arith.{division} %r, %n : index
      scf.yield %q : index
    }} else {{
      scf.yield %r : index
    }}
    memref.store %other, %m[] : memref<index>"""
    call(function("%n: index, %m: memref<index>", "index", body), pipeline, 0, np.array(1))


def counting(type, lower, upper, step, sign="", inside="%j = arith.addi %i, %i"):
    return function(
        f"%x: {type}",
        type,
        f"""%lower = arith.constant {lower} : {type}
        %upper = arith.constant {upper} : {type}
        %step = arith.constant {step} : {type}
        %r = scf.for {sign} %i = %lower to %upper step %step iter_args(%s = %x) -> {type} : {type} {{
          {inside} : {type}
          %t = arith.addi %s, %j : {type}
          scf.yield %t : {type}
        }}""",
    )


@pytest.mark.parametrize(
    "pipeline",
    ["canonicalize", "convert-scf-to-cf", "scf-for-loop-unroll", "scf-for-loop-range-folding"],
)
@pytest.mark.parametrize(
    "bounds",
    [
        ("i8", 100, 200, 10, "unsigned"),
        ("i8", 200, 100, 10, "unsigned"),
        ("i8", 200, 201, 10, "unsigned"),
        ("i8", 100, 127, 20, ""),
        ("index", -(2**63), 2**63 - 1, 2**62, ""),
    ],
)
def test_counters_are_neither_signed_nor_wrapped(pipeline, bounds):
    call(counting(*bounds, inside="%j = arith.addi %i, %upper"), pipeline, 3)


def test_a_range_that_fits_is_folded():
    text = counting("i8", 0, 9, 2, inside="%j = arith.muli %i, %step")
    assert "arith.addi %s, %i " in call(text, "scf-for-loop-range-folding", 3)


@pytest.mark.parametrize("number", [1, 2, 2**32 + 1, -(2**32) + 1])
def test_a_switch_sees_all_64_bits(number):
    body = """%r = scf.index_switch %n -> index
    case 1 { scf.yield %c5 : index }
    default { scf.yield %c7 : index }"""
    assert "scf." not in call(function("%n: index", "index", body), "convert-scf-to-cf", number)


@pytest.mark.parametrize(("type", "loops"), [("index", 1), ("i8", 2)])
def test_flattening(type, loops):
    body = f"""%zero = arith.constant 0 : {type}
    %one = arith.constant 1 : {type}
    %many = arith.constant 20 : {type}
    %r = scf.for %i = %zero to %many step %one iter_args(%s = %c0) -> index : {type} {{
      %t = scf.for %j = %zero to %many step %one iter_args(%u = %s) -> index : {type} {{
        %v = arith.addi %u, %c1 : index
        scf.yield %v : index
      }}
      scf.yield %t : index
    }}"""
    assert call(function("", "index", body), "scf-for-loop-flatten").count("scf.for") == loops


@pytest.mark.parametrize("mark", ["", "{llvm.noalias}"])
def test_accesses_leave_a_loop_only_if_nothing_else_sees_them(mark):
    body = """scf.for %i = %c0 to %c4 step %c1 {
      %sum = memref.load %a[%c1] : memref<4xi64>
      %term = memref.load %b[%i] : memref<4xi64>
      %new = arith.addi %sum, %term : i64
      memref.store %new, %a[%c1] : memref<4xi64>
    }"""
    text, a = function(f"%a: memref<4xi64> {mark}, %b: memref<4xi64>", "", body), np.arange(1, 5)
    assert ("iter_args" in call(text, "loop-hoist-memref", a, a + 1 if mark else a)) == bool(mark)


@pytest.mark.parametrize(
    ("shape", "element", "fused"), [("4", "f32", True), ("2x2", "f32", False), ("4", "i32", False)]
)
def test_multiply_add(shape, element, fused):
    t = f"tensor<{shape}x{element}>"
    body = f"""%m = linalg.mul ins(%a, %a : {t}, {t}) outs(%a : {t}) -> {t}
    %r = linalg.add ins(%m, %a : {t}, {t}) outs(%a : {t}) -> {t}"""
    module = assert_keeps_values(function(f"%a: {t}", t, body), "linalg-fuse-multiply-add")
    assert ("linalg.generic" in str(module)) == fused


@pytest.mark.parametrize(("type", "fused"), [("index", True), ("tensor<2xi32>", False)])
def test_repeated_operands(type, fused):
    text = function(
        f"%a: {type}", type, f"%b = arith.addi %a, %a : {type}\n%r = arith.addi %b, %a : {type}"
    )
    passes = "convert-arith-to-varith,varith-fuse-repeated-operands,convert-varith-to-arith"
    assert ("arith.muli" in str(assert_keeps_values(text, passes))) == fused


def test_a_yielded_index_is_lowered():
    body = """linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
      outs(%m : memref<8xindex>) {
    ^bb0(%old: index):
      %i = linalg.index 0 : index
      linalg.yield %i : index
    }"""
    text = function("%m: memref<8xindex>", "", body)
    assert "linalg" not in call(text, "convert-linalg-to-loops", np.zeros(8, int))


def parallel(step):
    return f"""scf.parallel (%i) = (%c0) to (%c8) step ({step}) {{ // here
      memref.store %i, %m[%i] : memref<8xindex>
    }}"""


def test_parallel_tiling():
    text = function("%m: memref<8xindex>", "", parallel("%c1"))
    tiled = call(text, "scf-parallel-loop-tiling{parallel-loop-tile-sizes=3}", np.zeros(8, int))
    assert tiled.count("scf.parallel") == 2


REFUSED = [
    (
        "test-linalg-tiling",
        """linalg.generic {indexing_maps = [affine_map<(i) -> (7 - i)>, affine_map<(i) -> (i)>], iterator_types = ["parallel"]} // here
          ins(%m : memref<8xindex>) outs(%m : memref<8xindex>) attrs = {test_tile_sizes = array<i32: 3>} {
        ^bb0(%x: index, %old: index):
          linalg.yield %x : index
        }""",
        "not a sum of loops",
    ),
    ("scf-parallel-loop-tiling{parallel-loop-tile-sizes=3}", parallel("%c2"), "step is not 1"),
    ("scf-parallel-loop-tiling{parallel-loop-tile-sizes=-3}", parallel("%c1"), "negative size"),
    (
        "scf-parallel-loop-tiling{parallel-loop-tile-sizes=3}",
        """%r = scf.parallel (%i) = (%c0) to (%c8) step (%c1) init (%c0) -> index { // here
          scf.reduce(%i : index) { ^bb0(%a: index, %b: index): scf.reduce.return %a : index }
        }""",
        "with reductions",
    ),
    ("scf-for-loop-unroll", "scf.for %i = %c0 to %c8 step %c0 {} // here", "not positive"),
    (
        "scf-for-loop-unroll",
        "%n = arith.constant 9000000 : index\nscf.for %i = %c0 to %n step %c1 {} // here",
        "more than 100000 ops",
    ),
    (
        "convert-scf-to-cf",
        "scf.forall (%i) in (2) {\nscf.for %j = %c0 to %c8 step %c1 {} // here\n}",
        "inside 'scf.forall'",
    ),
    (
        "convert-scf-to-cf",
        "scf.index_switch %c1 case 4294967297 { scf.yield } default { scf.yield } // here",
        "32 bits",
    ),
    (
        "convert-arith-to-varith",
        """%x = arith.constant 0.1 : bf16
        %y = arith.addf %x, %x : bf16
        %z = arith.addf %y, %y : bf16 // here""",
        "narrow floats",
    ),
    (
        "test-vectorize-matmul",
        """%a = memref.alloc() : memref<2x2xf32>
        linalg.matmul ins(%a, %a : memref<2x2xf32>, memref<2x2xf32>) outs(%a : memref<2x2xf32>) // here""",
        "may overlap",
    ),
    (
        'apply-individual-rewrite{matched_operation_index=11 operation_name="scf.for" pattern_name="SimplifyTrivialLoops"}',
        "scf.for unsigned %i = %c0 to %c8 step %c1 {} // here",
        "use 'canonicalize'",
    ),
    (
        "lower-affine",
        """%tag = memref.alloc() : memref<1xi32>
        affine.dma_start %m[0], %m[4], %tag[0], %c2, %c2, %c1 : memref<8xindex>, memref<8xindex>, memref<1xi32> // here""",
        "with strides",
    ),
]


@pytest.mark.parametrize(("pipeline", "body", "reason"), REFUSED, ids=[row[2] for row in REFUSED])
def test_refusals_point_at_the_op(pipeline, body, reason):
    text = function("%m: memref<8xindex>", "", body)
    line = text[: text.index("// here")].count("\n") + 1
    module = xdsl_ext.parse(text)
    with pytest.raises(xdsl_ext.DiagnosticError, match=f":{line}:\\d+: error: .*{reason}"):
        xdsl_ext.run_passes(module, pipeline)
    assert str(module) == str(xdsl_ext.parse(text))


def test_a_schedule_gets_the_same_passes():
    body = """%f = FIND func.func
    %g = transform.apply_registered_pass "scf-for-loop-unroll,canonicalize" to %f : (!op) -> !op"""
    text = schedule(body, counting("i8", 100, 200, 10, "unsigned"))
    assert "scf.for" not in call(text, "transform-interpreter", 3)


AFFINE = """
%v = affine.vector_load %m[%n mod 3] : memref<8xindex>, vector<2xindex>
affine.vector_store %v, %m[6] : memref<8xindex>, vector<2xindex>
affine.prefetch %m[0], read, locality<3>, data : memref<8xindex>
affine.for %i = max affine_map<()[s] -> (0, s mod 4)>()[%n] to min affine_map<()[s] -> (6, s + 9)>()[%n] step 2 {
  affine.if affine_set<(i)[s] : (i - s >= 0, i mod 2 == 0)>(%i)[%n] {
    %x = affine.apply affine_map<(i)[s, t] -> ((s - i) ceildiv 3 + s floordiv 5 + s mod t)>(%i)[%n, %c7]
    affine.store %x, %m[%i] : memref<8xindex>
  } else {
    %x = affine.load %m[%i + 1] : memref<8xindex>
    affine.store %x, %m[%i] : memref<8xindex>
  }
}
affine.parallel () = () to () {
  affine.store %n, %m[5] : memref<8xindex>
}
%r = affine.parallel (%i) = (0) to (min(symbol(%n), 5)) reduce ("KIND") -> f32 {
  %j = arith.index_cast %i : index to i32
  %x = arith.sitofp %j : i32 to f32
  affine.yield %x : f32
}"""


@pytest.mark.parametrize(
    ("n", "kind"), [(-7, "maximumf"), (-1, "mulf"), (0, "addf"), (2, "maxnumf"), (11, "minimumf")]
)
def test_lower_affine(n, kind):
    text = function("%m: memref<8xindex>, %n: index", "f32", AFFINE.replace("KIND", kind))
    assert "affine" not in call(text, "lower-affine", np.arange(8), n)
