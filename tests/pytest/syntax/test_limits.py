"""Small files that stand for huge things are read cheaply, or refused at a line."""

import os

import pytest
from xdsl.dialects.builtin import DenseIntOrFPElementsAttr
from xdsl.traits import SymbolTable

import xdsl_ext
from xdsl_ext.cli import main


def doubling(sigil, first, pair):
    lines = [f"{sigil}a{n + 1} = " + pair.replace("_", f"{sigil}a{n}") for n in range(60)]
    return "\n".join([f"{sigil}a0 = {first}", *lines])


REFUSED = {
    "attribute aliases": (doubling("#", "1", "[_, _]"), "expands to more than"),
    "type aliases": (doubling("!", "i1", "tuple<_, _>"), "expands to more than"),
    "location aliases": (doubling("#", 'loc("x")', "loc(fused[_, _])"), "expands to more than"),
    "decimal digits": ("#a = " + "9" * 5000, "limit of 3,500 digits"),
    "hex digits": ("#a = 0x" + "f" * 5000 + " : index", "limit of 3,500 digits"),
    "resource": ('{-# dialect_resources: {builtin: {a: "0x04000000ZZ"}} #-}', "a hex string"),
    "integer as a float": ("#a = " + "9" * 400 + " : f32", "out of range"),
    "elements": (f"#a = dense<0> : tensor<{2**62}x4xi8>", "out of range"),
    "width": ("!a = i99999999999", "bitwidth is limited"),
    "dimension": (f"!a = tensor<{2**63}xf32>", "invalid dimension"),
    "rank": ("!a = vector<" + "1x" * 2000 + "f32>", "limit of 1,000 dimensions"),
    "blocks": ("module {" + "".join(f"^b{n}: " for n in range(6000)), "limit of 5,000 blocks"),
    "results": ("%a:999999999 = arith.constant 1 : i32", "999999999 to bind"),
}


@pytest.mark.parametrize(("text", "message"), REFUSED.values(), ids=REFUSED)
def test_refused(text, message):
    with pytest.raises(xdsl_ext.DiagnosticError, match=rf"^<input>:\d+:\d+: error: .*{message}"):
        xdsl_ext.parse(text)


def constants(*values):
    module = xdsl_ext.parse("\n".join(f"arith.constant {value}" for value in values))
    return [op.value for op in module.ops]


def test_a_splat_is_the_constant_that_lists_its_elements():
    splat, listed, other = constants(
        *(f"dense<{elements}> : tensor<600xi16>" for elements in (7, [7] * 600, [7] * 599 + [8]))
    )
    assert splat == listed == DenseIntOrFPElementsAttr.from_list(splat.type, [7]) != other
    assert hash(splat) == hash(listed)
    assert splat.get_values() == tuple(splat.iter_values()) == (7,) * 600


def test_huge_splats_go_through_passes_and_execution():
    type = "tensor<10000x10000xf32>"
    lines = [f"%{n} = arith.constant dense<{n % 2}.0> : {type}" for n in range(100)]
    module = xdsl_ext.parse(f"""func.func @f(%i: index) -> (f32, f32) {{
      {" ".join(lines)}
      %a = tensor.extract %1[%i, %i] : {type}
      %b = tensor.extract %2[%i, %i] : {type}
      return %a, %b : f32, f32
    }}""")
    assert tuple(xdsl_ext.function(module, "f")(9999)) == (1, 0)
    xdsl_ext.run_passes(module, "cse")
    assert str(module).count("dense<") == 2


def test_dominance_among_many_blocks():
    diamonds = "".join(
        f"^top{n}: cf.cond_br %c, ^side{n}, ^top{n + 1}\n"
        f"^side{n}: %v{n} = arith.andi %c, %c : i1  cf.br ^top{n + 1}\n"
        for n in range(100)
    )
    text = f"func.func @f(%c: i1) -> i1 {{ cf.br ^top0 {diamonds} ^top100: return %c : i1 }}"
    assert xdsl_ext.function(xdsl_ext.parse(text), "f")(True)
    with pytest.raises(xdsl_ext.DiagnosticError, match="does not dominate"):
        xdsl_ext.parse(text.replace("return %c", "return %v70"))


def test_a_resource_keeps_its_data_when_its_name_is_taken():
    for value in (1, 2, 3):
        module = xdsl_ext.parse(f"""func.func @f() -> tensor<1xi8> {{
          %w = arith.constant dense_resource<taken> : tensor<1xi8>
          return %w : tensor<1xi8>
        }}
        {{-# dialect_resources: {{builtin: {{taken: "0x010000000{value}"}}}} #-}}""")
        assert xdsl_ext.function(module, "f")().tolist() == [value]


def test_symbols_are_found_after_the_table_has_changed():
    module = xdsl_ext.parse("func.func private @f()  func.func private @g()")
    f, g = module.ops
    assert SymbolTable.lookup_symbol(g, "f") is f
    f.detach()
    assert SymbolTable.lookup_symbol(g, "f") is None
    g.sym_name = f.sym_name
    assert [SymbolTable.lookup_symbol(g, name) for name in "gf"] == [None, g]


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
@pytest.mark.parametrize("command", ["opt", "run"])
def test_full_disk(command, tmp_path, capsys):
    (path := tmp_path / "in.mlir").write_text("func.func @f(%a: i8) -> i8 { return %a : i8 }")
    assert main([command, str(path), "-o", "/dev/full"]) == 1
    assert capsys.readouterr().err == "error: cannot write '/dev/full': No space left on device\n"
