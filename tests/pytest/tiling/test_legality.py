"""Each condition for tiling and fusion, on a program that meets it and on one that does not."""

import numpy as np
import pytest

import xdsl_ext
from tests import oracle
from tests.helpers import assert_keeps_values
from tests.pytest.tiling.schedules import attempt, schedule, spelled_out

T = "tensor<6x6xi32>"
M = "memref<6x6xi32>"
V = "tensor<6xi32>"


def tile(*sizes, kind="for"):
    loops = 1 if kind == "forall" else sum(map(bool, sizes))
    return (
        f"%tile, %loop:{loops} = transform.structured.tile_using_{kind} %op "
        f"tile_sizes {list(sizes)} : (H) -> (H{', H' * loops})\n"
    )


def fuse(loop="%loop#0"):
    return f"transform.structured.fuse_into_containing_op %producer into {loop} : (H, H) -> (H, H)"


def generic(ins, outs, maps, body, tag="op"):
    maps = ", ".join(f"affine_map<(i, j) -> ({map})>" for map in maps)
    type = outs.split(" : ")[1]
    return f"""
    linalg.generic {{indexing_maps = [{maps}], iterator_types = ["parallel", "parallel"], {tag}}}
        ins({ins}) outs({outs}) {{
    ^bb0(%x: i32, %old: i32):
      {body}
      linalg.yield %new : i32
    }} {f"-> {type}" if "tensor" in type else ""}"""


def on_tensors(map, type, body):
    op = generic(f"%a : {T}", f"%b : {type}", ["i, j", map], body)
    return f"func.func @f(%a: {T}, %b: {type}) -> {type} {{ %r = {op} return %r : {type} }}"


def on_memrefs(ins, outs, maps, body, prefix="", before=""):
    op = generic(ins, outs, maps, body)
    return f"{prefix} func.func @f(%a: {M}, %b: {M}) {{ {before} {op} return }}"


def quarters(second):
    view = "memref<3x3xi32, strided<[6, 1], offset: {}>>"
    types = view.format(0), view.format(7 * second)
    before = f"""
    %p = memref.subview %a[0, 0] [3, 3] [1, 1] : {M} to {types[0]}
    %q = memref.subview %a[{second}, {second}] [3, 3] [1, 1] : {M} to {types[1]}"""
    return on_memrefs(f"%p : {types[0]}", f"%q : {types[1]}", ["i, j"] * 2, ADD, before=before)


def calling(body, variables=""):
    """An op that calls `@g`, which runs `body` and may call the declared `@external`."""
    callees = f"""{variables} func.func private @external()
    func.func private @h(%x: i32) {{ %c0 = arith.constant 0 : index {body} return }}
    func.func private @g(%x: i32) -> i32 {{ call @h(%x) : (i32) -> () return %x : i32 }}"""
    return on_memrefs(A, B, SAME, CALL, callees)


def called_with(*calls):
    """A function that transposes one argument into the other."""
    callee = on_memrefs(A, B, ["j, i", "i, j"], ADD).replace("@f", "private @g")
    calls = "".join(f"call @h({operands}) : ({M}, {M}) -> ()\n" for operands in calls)
    return f"""{callee}
    func.func private @h({A}, {B}) {{ call @g(%a, %b) : ({M}, {M}) -> () return }}
    func.func @f({A}, {B}) {{ {calls} return }}"""


def strided(rows, columns):
    """An op that writes through a view with these strides."""
    view = f"memref<3x3xi32, strided<[{rows}, {columns}]>>"
    before = "".join(
        f"%{name}_view = memref.reinterpret_cast %{name} to offset: [0], sizes: [3, 3], "
        f"strides: [{rows}, {columns}] : {M} to {view}\n"
        for name in "ab"
    )
    return on_memrefs(f"%a_view : {view}", f"%b_view : {view}", SAME, HORNER, before=before)


def filled_loop(upper, offset, size):
    """A loop that doubles slices of a filled tensor."""
    part = f"tensor<{size}xi32>"
    return f"""
    func.func @f(%a: {V}, %k: i32) -> {V} {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %n = arith.constant {upper} : index
      %f = linalg.fill {{producer}} ins(%k : i32) outs(%a : {V}) -> {V}
      %r = scf.for %i = %c0 to %n step %c1 iter_args(%o = %f) -> ({V}) {{
        %at = affine.apply affine_map<(i) -> ({offset})>(%i)
        %s = tensor.extract_slice %o[%at] [{size}] [1] : {V} to {part}
        %d = arith.addi %s, %s : {part}
        %next = tensor.insert_slice %d into %o[%at] [{size}] [1] : {part} into {V}
        scf.yield %next : {V}
      }} {{around}}
      return %r : {V}
    }}"""


def returned_after(upper):
    first = generic(f"%a : {T}", f"%a : {T}", ["i, j"] * 2, ADD, "producer")
    return f"""
    func.func @f(%a: {T}, %b: {T}) -> ({T}, {T}) {{
      %p = {first}
      %r = scf.forall (%i) in ({upper}) shared_outs(%o = %b) -> ({T}) {{
        %row = tensor.extract_slice %p[%i, 0] [1, 6] [1, 1] : {T} to {V}
        scf.forall.in_parallel {{
          tensor.parallel_insert_slice %row into %o[0, %i] [6, 1] [1, 1] : {V} into {T}
        }}
      }} {{around}}
      return %p, %r : {T}, {T}
    }}"""


ADD = "%new = arith.addi %old, %x : i32"
HORNER = "%twice = arith.addi %old, %old : i32 %new = arith.addi %twice, %x : i32"
MIXED = "%sum = arith.addi %old, %x : i32 %new = arith.muli %sum, %x : i32"
STORE = f"%c0 = arith.constant 0 : index memref.store %x, %a[%c0, %c0] : {M} {ADD}"
LOAD = f"""%c0 = arith.constant 0 : index
    %first = memref.load {{}}[%c0, %c0] : {M} %new = arith.addi %first, %x : i32"""
CALL = "%new = func.call @g(%x) : (i32) -> i32"
VARIABLE = 'memref.global "private" @state : memref<i32> = dense<0>'
SCRATCH = "%own = memref.alloca() : memref<i32> memref.store %x, %own[] : memref<i32>"
STATE = "%state = memref.get_global @state : memref<i32>"
EXTERNAL = "call @external() : () -> ()"
SAME = ["i, j", "i, j"]
A, B = f"%a : {M}", f"%b : {M}"
SCALAR = "tensor<i32>"
SWAP = "transform.structured.interchange %op iterator_interchange = [1, 0] : (H) -> H"
SPLIT = "transform.structured.split %op after 2 {{dimension = {}}} : H"
NARROW_SUM = on_tensors("", SCALAR, ADD).replace("i32", "f16").replace("addi", "addf")

LEGAL = {
    "a sum in any order": (on_tensors("", SCALAR, ADD), tile(4, 4)),
    "a recurrence in its order": (on_tensors("", SCALAR, HORNER), tile(1, 4)),
    "a recurrence along one loop": (on_tensors("i", V, HORNER), tile(4, 4)),
    "a recurrence split outermost": (on_tensors("", SCALAR, HORNER), SPLIT.format(0)),
    "a sum interchanged": (on_tensors("", SCALAR, ADD), SWAP),
    "overlapping writes that add": (on_tensors("i + j", "tensor<11xi32>", ADD), tile(4, 4)),
    "a sum in one thread": (on_tensors("i", V, ADD), tile(2, 6, kind="forall")),
    "a narrow sum in its order": (NARROW_SUM, tile(1, 4)),
    "a gathered input that alone sizes a loop": (
        on_tensors("i", V, ADD).replace("(i, j) -> (i, j)", "(i, j) -> (i mod 6, j)"),
        tile(4),
    ),
    "a reversed output": (on_tensors("5 - i, j", T, ADD), tile(3, 4)),
    "in place": (on_memrefs(A, A, SAME, ADD), tile(4, 4, kind="forall")),
    "transposed in place, by rows": (on_memrefs(A, A, ["j, i", "i, j"], ADD), tile(4)),
    "views that lie apart": (quarters(3), tile(2, 2)),
    "a store in the body, by rows": (on_memrefs(A, B, SAME, STORE), tile(4)),
    "a load of an input": (on_memrefs(A, B, SAME, LOAD.format("%a")), tile(4, 4)),
    "a call that does nothing": (calling("", VARIABLE), tile(4, 4)),
    "a call that writes its own buffer": (calling(SCRATCH), tile(4, 4, kind="forall")),
    "a call that reads a global": (
        calling(f"{STATE} memref.load %state[] : memref<i32>", VARIABLE),
        tile(4, 4),
    ),
    "a body that writes its own buffer": (on_memrefs(A, B, SAME, SCRATCH + ADD), tile(4, 4)),
    "a producer that makes a harmless call": (
        calling(SCRATCH).partition("func.func @f")[0] + returned_after(6).replace(ADD, CALL),
        fuse("%around"),
    ),
    "arguments that callers keep apart": (called_with("%a, %b", "%b, %a"), tile(4, 4)),
    "strides that keep elements apart": (strided(1, 3), tile(2, 2)),
    "a fill under slices that cover it": (filled_loop(3, "i * 2", 2), fuse("%around")),
    "a fill under slices with gaps": (filled_loop(2, "i * 3", 2), fuse("%around")),
    "a fill under slices that stop early": (filled_loop(2, "i * 2", 2), fuse("%around")),
    "a fill under slices that start late": (filled_loop(2, "i * 2 + 2", 2), fuse("%around")),
    "a fill under a loop that never runs": (filled_loop(0, "i * 2", 2), fuse("%around")),
    "a later user of a whole producer": (returned_after(6), fuse("%around")),
    "a later user of a partly fused producer": (returned_after(5), fuse("%around")),
}

ILLEGAL = {
    "a sum across threads": (on_tensors("i", V, ADD), tile(0, 4, kind="forall")),
    "a sum across threads, by fuse": (
        on_tensors("i", V, ADD),
        "transform.structured.fuse %op tile_sizes [0, 4] {use_forall} : (H) -> (H, H)",
    ),
    "a narrow sum out of order": (NARROW_SUM, tile(4, 4)),
    "an external call": (calling(EXTERNAL), tile(4, 4)),
    "an external call, split": (calling(EXTERNAL), SPLIT.format(1)),
    "an external call, interchanged": (calling(EXTERNAL), SWAP),
    "an external call across threads": (calling(EXTERNAL), tile(4, kind="forall")),
    "an unregistered op": (calling('"some.op"() : () -> ()'), tile(4, 4)),
    "a recurrence out of order": (on_tensors("", SCALAR, HORNER), tile(4, 4)),
    "a recurrence split innermost": (on_tensors("", SCALAR, HORNER), SPLIT.format(1)),
    "a recurrence interchanged": (on_tensors("", SCALAR, HORNER), SWAP),
    "updates of two kinds": (on_tensors("", SCALAR, MIXED), tile(0, 4)),
    "the last write wins": (
        on_tensors("i + j", "tensor<11xi32>", "%new = arith.addi %x, %x : i32"),
        tile(0, 4),
    ),
    "an output with a remainder": (on_tensors("i mod 4, j", T, ADD), tile(3)),
    "a reversed output in uneven tiles": (on_tensors("5 - i, j", T, ADD), tile(4)),
    "transposed in place": (on_memrefs(A, A, ["j, i", "i, j"], ADD), tile(0, 4)),
    "transposed in place by threads": (
        on_memrefs(A, A, ["j, i", "i, j"], ADD),
        tile(4, kind="forall"),
    ),
    "views that overlap": (quarters(1), tile(2, 2)),
    "a store in the body": (on_memrefs(A, B, SAME, STORE), tile(4, 4)),
    "a load of the output": (on_memrefs(A, B, SAME, LOAD.format("%b")), tile(4, 4)),
    "a print in the body": (on_memrefs(A, B, SAME, f"vector.print %x : i32 {ADD}"), tile(4, 4)),
    "a call that prints": (calling("vector.print %x : i32"), tile(4, 4)),
    "a call that writes a global": (
        calling(f"{STATE} memref.store %x, %state[] : memref<i32>", VARIABLE),
        tile(4, 4),
    ),
    "an unseen function that can reach a global": (calling(EXTERNAL, VARIABLE), tile(4, 4)),
    "a producer that calls an unseen function": (
        calling(EXTERNAL).partition("func.func @f")[0] + returned_after(6).replace(ADD, CALL),
        fuse("%around"),
    ),
    "one buffer passed twice": (called_with("%a, %b", "%b, %b"), tile(4, 4)),
    "strides that overlap": (strided(1, 2), tile(2, 2)),
    "a stride of 0 across threads": (strided(0, 1), tile(1, kind="forall")),
    "a loop index as a producer": (
        on_tensors(
            "i, j",
            T,
            f"""%i = linalg.index 0 {{producer}} : index
            scf.forall (%j) in (2) {{ arith.addi %i, %j : index }} {{around}} {ADD}""",
        ),
        fuse("%around"),
    ),
    "an affine symbol as a producer": (
        f"""func.func @f({A}, %k: i32) {{
          %n = arith.index_cast %k {{producer}} : i32 to index
          %s = arith.subi %n, %n {{producer}} : index
          affine.for %i = 0 to 6 {{ affine.store %k, %a[%i, symbol(%s)] : {M} }} {{around}}
          return
        }}""",
        fuse("%around"),
    ),
    "a negative size": (on_tensors("i, j", T, ADD), tile(-1)),
    "a size that comes later": (
        on_tensors("i, j", T, ADD).replace("return", '"test.n"() {n} : () -> index return'),
        "transform.structured.tile_using_for %op tile_sizes [%n] : (H, H) -> (H, H)",
    ),
    "one bad target among good ones": (
        on_tensors("", SCALAR, ADD) + on_tensors("", SCALAR, HORNER).replace("@f", "@g"),
        tile(4, 4),
    ),
    "a fill under slices that overlap": (filled_loop(3, "i", 2), fuse("%around")),
    "a fill under one slice again and again": (filled_loop(3, "0", 2), fuse("%around")),
    "a producer with effects": (
        returned_after(6)
        .replace(ADD, f"memref.store %x, %m[] : memref<i32> {ADD}")
        .replace("@f(", "@f(%m: memref<i32>, "),
        fuse("%around"),
    ),
    "one unused producer among used ones": (
        returned_after(6).replace("return", "%c = arith.constant {producer} 0 : i32 return"),
        fuse("%around"),
    ),
}


@pytest.mark.parametrize(("program", "steps"), LEGAL.values(), ids=LEGAL)
def test_keeps_the_values(program, steps):
    text = program + schedule(spelled_out(steps))
    after = assert_keeps_values(text, "transform-interpreter", exact=True)
    assert str(after) != str(xdsl_ext.parse(text))


@pytest.mark.parametrize(("program", "steps"), ILLEGAL.values(), ids=ILLEGAL)
def test_is_refused_with_the_payload_untouched(program, steps):
    module = xdsl_ext.parse(program, allow_unregistered=True)
    before = str(module)
    assert attempt(module, steps) == (False, [])
    assert str(module) == before


@pytest.mark.parametrize(
    ("program", "steps"),
    [
        (calling(EXTERNAL), tile(4)),
        (
            calling(EXTERNAL).replace("@external()\n", "@external() attributes {llvm.readnone}"),
            SWAP,
        ),
        (calling("call @h(%x) : (i32) -> ()"), tile(4, 4)),
    ],
)
def test_calls_that_keep_their_order_or_have_no_effect(program, steps):
    assert attempt(xdsl_ext.parse(program), steps) == (True, [])


@pytest.mark.parametrize(
    "passing",
    [
        "memref.store %sum, %cell[] : memref<i32>",
        "%view = memref.cast %cell : memref<i32> to memref<i32> memref.store %sum, %view[] : memref<i32>",
        "func.call @put(%sum, %cell) : (i32, memref<i32>) -> ()",
        """memref.store %x, %cell[] : memref<i32>
        %odd = arith.trunci %sum : i32 to i1
        scf.if %odd { memref.store %old, %cell[] : memref<i32> }""",
    ],
)
def test_a_tile_sees_a_running_sum_that_reaches_it_through_memory(passing):
    maps = ", ".join(f"affine_map<(i) -> ({map})>" for map in ("i", "", "i"))
    program = f"""
    func.func private @put(%x: i32, %to: memref<i32>) {{ memref.store %x, %to[] : memref<i32> return }}
    func.func @f(%v: {V}, %w: {V}, %s: {SCALAR}) -> {V} {{
      %p:2 = linalg.generic {{indexing_maps = [{maps}], iterator_types = ["reduction"], producer}}
          ins(%v : {V}) outs(%s, %w : {SCALAR}, {V}) {{
      ^bb0(%x: i32, %total: i32, %old: i32):
        %sum = arith.addi %total, %x : i32
        %cell = memref.alloca() : memref<i32>
        {passing}
        %again = memref.load %cell[] : memref<i32>
        linalg.yield %sum, %again : i32, i32
      }} -> ({SCALAR}, {V})
      %r = linalg.copy {{op}} ins(%p#1 : {V}) outs(%v : {V}) -> {V}
      return %r : {V}
    }}"""
    assert_keeps_values(program + schedule(spelled_out(tile(1) + fuse())), "transform-interpreter")


@pytest.mark.parametrize(
    "step",
    [
        "tile_using_for %op tile_sizes [%n]",
        "tile_using_forall %op tile_sizes [%n]",
        "tile_using_forall %op num_threads [%n]",
        "fuse %op tile_sizes [%n]",
    ],
)
def test_a_size_that_only_the_run_knows_may_be_anything(step):
    program = on_tensors("i, j", T, HORNER).replace("@f(", "@f(%k: i64, ")
    program = program.replace("%r =", "%n = arith.index_cast %k {n} : i64 to index %r =")
    before, after = xdsl_ext.parse(program), xdsl_ext.parse(program)
    assert attempt(after, f"transform.structured.{step} : (H, H) -> (H, H)") == (True, [])
    arrays = np.arange(36, dtype=np.int32).reshape(6, 6), np.ones((6, 6), np.int32)
    for size in (-(2**63), -3, 0, 1, 4, 9, *[2**63 - 1] * ("threads" not in step)):
        want, got = (xdsl_ext.function(module, "f")(size, *arrays) for module in (before, after))
        assert np.array_equal(want, got)


@pytest.mark.parametrize("maps", [("i", "j"), ("j", "i"), ("i", "i")])
def test_a_tile_sees_the_iterations_that_reach_it_through_other_outputs(maps):
    maps = ", ".join(f"affine_map<(i, j) -> ({map})>" for map in ("i, j", *maps))
    program = f"""
    func.func @f(%a: {T}, %v: {V}) -> {T} {{
      %p:3 = linalg.generic
          {{indexing_maps = [{maps}], iterator_types = ["parallel", "parallel"]}}
          outs(%a, %v, %v : {T}, {V}, {V}) {{
      ^bb0(%x: i32, %near: i32, %far: i32):
        %y = arith.addi %near, %far : i32
        %z = arith.addi %far, %x : i32
        linalg.yield %near, %y, %z : i32, i32, i32
      }} -> ({T}, {V}, {V})
      %r = linalg.copy {{op}} ins(%p#0 : {T}) outs(%a : {T}) -> {T}
      return %r : {T}
    }}"""
    steps = "transform.structured.fuse %op tile_sizes [2, 4] : (H) -> (H, H, H)"
    assert_keeps_values(program + schedule(spelled_out(steps)), "transform-interpreter")


def test_a_split_point_may_be_anywhere():
    program = on_tensors("i", V, HORNER).replace("@f(", "@f(%k: i32, ")
    program = program.replace("%r =", "%n = arith.index_cast %k {n} : i32 to index %r =")
    before, after = xdsl_ext.parse(program), xdsl_ext.parse(program)
    steps = "transform.structured.split %op after %n {dimension = 1} : H, H"
    assert attempt(after, steps) == (True, [])
    arrays = np.arange(36, dtype=np.int32).reshape(6, 6), np.ones(6, np.int32)
    for point in (-2, 0, 3, 6, 9):
        want, got = (xdsl_ext.function(module, "f")(point, *arrays) for module in (before, after))
        assert np.array_equal(want, got)


LAYOUTS = [
    "4x0xi32",
    "?x6xi32, strided<[0, 1]>",
    "?x?xi32, affine_map<(i, j) -> (i, j)>",
    "4x6xi32, affine_map<(i, j) -> (i * 8 + j + 3)>, 3",
    "?x?xi32, affine_map<(i, j)[at, row] -> (i * row + at + j * 2)>",
]


@pytest.mark.mlir
def test_subviews_have_the_types_that_mlir_infers():
    program = "".join(
        f"""func.func @f{n}(%a: memref<{layout}>, %b: memref<?x?xi32>) {{
          linalg.copy {{op}} ins(%a : memref<{layout}>) outs(%b : memref<?x?xi32>)
          return
        }}"""
        for n, layout in enumerate(LAYOUTS)
    )
    for steps in (tile(3), tile(0, 4)):
        module = xdsl_ext.parse(program)
        assert attempt(module, steps) == (True, [])
        assert oracle.mlir_opt(str(module)).count("memref.subview") == 2 * len(LAYOUTS)


DYNAMIC = """
func.func @f(%image: tensor<?xf32>, %filter: tensor<?xf32>, %out: tensor<?xf32>) -> tensor<?xf32> {
  %one = arith.constant 1.0 : f32
  %f = linalg.fill ins(%one : f32) outs(%out : tensor<?xf32>) -> tensor<?xf32>
  %e = linalg.abs ins(%image : tensor<?xf32>) outs(%image : tensor<?xf32>) -> tensor<?xf32>
  %c = linalg.conv_1d {producer} ins(%e, %filter : tensor<?xf32>, tensor<?xf32>)
      outs(%f : tensor<?xf32>) -> tensor<?xf32>
  %r = linalg.exp {op} ins(%c : tensor<?xf32>) outs(%out : tensor<?xf32>) -> tensor<?xf32>
  return %r : tensor<?xf32>
}"""


@pytest.mark.parametrize(
    "steps",
    [
        "transform.structured.fuse %op tile_sizes [4] : (H) -> (H, H)",
        "%tile, %loop = transform.structured.tile_using_forall %op num_threads [4] : (H) -> (H, H)\n"
        + fuse("%loop"),
        "transform.structured.split %producer after 3 {dimension = 0} : H",
    ],
)
def test_slices_stay_in_bounds_when_tiles_are_empty(steps):
    before, after = xdsl_ext.parse(DYNAMIC), xdsl_ext.parse(DYNAMIC)
    assert attempt(after, steps) == (True, [])
    for outputs, taps in [(0, 1), (0, 3), (1, 2), (5, 3), (9, 1), (2, 0)]:
        sizes = max(outputs + taps - 1, 0) * bool(outputs), taps, outputs
        arrays = [np.linspace(-1, 1, size, dtype=np.float32) for size in sizes]
        want, got = (xdsl_ext.function(module, "f")(*arrays) for module in (before, after))
        assert oracle.difference([want], [got]) is None


SOFTMAX = """
func.func @f(%a: tensor<6x?xf32>) -> tensor<6x?xf32> {
  %s = linalg.softmax {producer} dimension(1) ins(%a : tensor<6x?xf32>) outs(%a : tensor<6x?xf32>)
      -> tensor<6x?xf32>
  %r = linalg.exp {op} ins(%s : tensor<6x?xf32>) outs(%a : tensor<6x?xf32>) -> tensor<6x?xf32>
  return %r : tensor<6x?xf32>
}"""


@pytest.mark.parametrize("steps", [tile(4, 5) + fuse(), tile(4, 5).replace("%op", "%producer")])
def test_softmax_is_computed_on_whole_rows(steps):
    after = assert_keeps_values(SOFTMAX + schedule(spelled_out(steps)), "transform-interpreter")
    (softmax,) = (op for op in after.walk() if op.name == "linalg.softmax")
    assert softmax.parent_op().name == "scf.for"


def test_copies_of_a_producer_do_not_double_with_each_op():
    adds = "".join(
        f"%v{n + 1} = linalg.add {'{op}' * (n == 29)} ins(%v{n}, %v{n} : {V}, {V})"
        f" outs(%v0 : {V}) -> {V}\n"
        for n in range(30)
    )
    program = f"func.func @f(%v0: {V}) -> {V} {{ {adds} return %v30 : {V} }}"
    steps = "transform.structured.fuse %op tile_sizes [4] : (H) -> (H, H)"
    after = assert_keeps_values(program + schedule(spelled_out(steps)), "transform-interpreter")
    parents = [op.parent_op().name for op in after.walk() if op.name == "linalg.add"]
    assert set(parents) == {"scf.for"} and len(parents) <= 30 * 8
