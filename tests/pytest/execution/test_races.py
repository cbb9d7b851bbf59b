"""An iteration of a parallel loop must not write what another one reads or writes."""

import numpy as np
import pytest

from xdsl_ext import parse
from xdsl_ext.execution import Function, Options, RaceError

M, ONE, T = "memref<64xi32>", "memref<1xi32, strided<[1], offset: ?>>", "tensor<8xi32>"

LOOPS = {
    "forall": "scf.forall (%i) in (8) {{ {} }}",
    "parallel": "scf.parallel (%i) = (%zero) to (%eight) step (%one) {{ {} \n scf.reduce }}",
    "affine": "affine.parallel (%i) = (0) to (8) {{ {} }}",
    "second variable": "affine.parallel (%h, %i) = (0, 0) to (1, 8) {{ {} }}",
    "inside an array loop": "affine.for %h = 0 to 8 {{ affine.parallel (%i) = (0) to (8) {{ {} }} }}",
}
PART = f"%part = memref.subview %a[AT] [1] [1] : {M} to {ONE}\n"
OWN = "%own = memref.alloc() : memref<1xi32>\n"
READS = {
    "load": f"%r = memref.load %a[AT] : {M}",
    "vector": f"%r = vector.load %a[AT] : {M}, vector<1xi32>",
    "transfer": f"%r = vector.transfer_read %a[AT], %x : {M}, vector<1xi32>",
    "copy": f"{PART}{OWN}memref.copy %part, %own : {ONE} to memref<1xi32>",
    "linalg": f"{PART}{OWN}linalg.copy ins(%part : {ONE}) outs(%own : memref<1xi32>)",
    "to_tensor": f"{PART}%r = bufferization.to_tensor %part : {ONE} to tensor<1xi32>",
    "in a body": f"{OWN}linalg.map outs(%own : memref<1xi32>) (%o: i32) {{ %r = memref.load %a[AT] : {M}\n linalg.yield %r : i32 }}",
    "array loop": f"affine.for %j = 0 to 8 {{ %r = memref.load %a[AT] : {M} }}",
    "atomic": f"%r = memref.atomic_rmw addi %x, %a[AT] : (i32, {M}) -> i32",
}


def run(body, *arrays):
    text = f"""func.func @f(%a: {M}, %b: {M}, %t: {T}) {{
      %zero = arith.constant 0 : index
      %one = arith.constant 1 : index
      %eight = arith.constant 8 : index
      %x = arith.constant 5 : i32
      {body}
      return
    }}"""
    arrays = arrays or [np.zeros(64, np.int32) for _ in "ab"]
    return Function(parse(text), "f", Options(detect_races=True))(*arrays, np.zeros(8, np.int32))


def beside_a_store(read, at, written="%a"):
    indices = "%next = arith.addi %i, %one : index\n%last = arith.subi %eight, %i : index\n"
    return f"{indices}{read.replace('AT', at)}\nmemref.store %x, {written}[%i] : {M}"


@pytest.mark.parametrize("loop", LOOPS)
@pytest.mark.parametrize("read", READS)
def test_a_read_races_with_the_write_of_another_iteration(loop, read):
    for at, message in (
        ("%next", "writes an element that"),
        ("%zero", "an element that .* writes"),
    ):
        with pytest.raises(RaceError, match=message):
            run(LOOPS[loop].format(beside_a_store(READS[read], at)))
    assert run(LOOPS[loop].format(beside_a_store(READS[read], "%i"))) is None
    assert run(LOOPS[loop].format(beside_a_store(READS[read], "%zero", "%b"))) is None


@pytest.mark.parametrize("loop", LOOPS)
def test_two_writes_race(loop):
    with pytest.raises(RaceError, match=r"iterations \[(_, )?0\] and \[(_, )?1\] write the same"):
        run(LOOPS[loop].format(f"memref.store %x, %a[%zero] : {M}"))


@pytest.mark.parametrize("loop", LOOPS)
def test_arguments_that_overlap_race(loop):
    memory = np.zeros(65, np.int32)
    with pytest.raises(RaceError):
        run(LOOPS[loop].format(beside_a_store(READS["load"], "%i", "%b")), memory[1:], memory[:-1])


def test_an_early_read_is_remembered_past_a_later_one():
    body = f"""%r = memref.load %a[%zero] : {M}
      %late = arith.cmpi eq, %i, %one : index
      scf.if %late {{ memref.store %x, %a[%zero] : {M} }}"""
    with pytest.raises(RaceError, match=r"\[1\] writes an element that iteration \[0\] reads"):
        run(LOOPS["forall"].format(body))


def test_reading_what_another_iteration_inserts_is_a_race():
    text = f"""%r = scf.forall (%i) in (8) shared_outs(%o = %t) -> {T} {{
      %part = tensor.extract_slice %o[AT] [1] [1] : {T} to tensor<1xi32>
      %twice = arith.addi %part, %part : tensor<1xi32>
      scf.forall.in_parallel {{ tensor.parallel_insert_slice %twice into %o[%i] [1] [1] : tensor<1xi32> into {T} }}
    }}"""
    assert run(text.replace("AT", "%i")) is None
    with pytest.raises(RaceError, match=r"\[1\] reads an element that iteration \[0\] writes"):
        run(text.replace("AT", "0"))


def test_a_loop_that_cannot_race_still_runs_as_arrays():
    text = """func.func @f(%a: memref<300x300xi32>) {
      affine.parallel (%i, %j) = (0, 0) to (300, 300) {
        %r = affine.load %a[%i, %j] : memref<300x300xi32>
        affine.store %r, %a[%i, %j] : memref<300x300xi32>
      }
      return
    }"""
    work = []
    options = Options(detect_races=True, spend=work.append)
    Function(parse(text), "f", options)(np.zeros((300, 300), np.int32))
    assert 0 < sum(work) < 300 * 300 / 10
