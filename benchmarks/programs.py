"""Programs of any length, for measuring how the time of a pass grows."""


def affine(n: int) -> str:
    """A chain of n two-deep nests, each feeding the next through a temporary."""
    t = "memref<64x64xf32>"
    lines = [f"func.func @entry(%b0: {t}, %b{n}: {t}) {{", "  %c = arith.constant 0.5 : f32"]
    lines += [f"  %b{k} = memref.alloc() : {t}" for k in range(1, n)]
    for k in range(n):
        lines += [
            "  affine.for %i = 0 to 64 { affine.for %j = 0 to 64 {",
            f"    %x = affine.load %b{k}[%i, %j] : {t}",
            "    %y = arith.addf %x, %c : f32",
            f"    affine.store %y, %b{k + 1}[%i, %j] : {t}",
            "  } }",
        ]
    return "\n".join([*lines, "  return", "}"])


def elementwise(n: int) -> str:
    """A chain of n linalg.generic ops."""
    t, m = "tensor<64x64xf32>", "affine_map<(i, j) -> (i, j)>"
    lines = [f"func.func @entry(%t0: {t}, %w: {t}) -> {t} {{", f"  %e = tensor.empty() : {t}"]
    for k in range(n):
        lines += [
            f"  %t{k + 1} = linalg.generic {{indexing_maps = [{m}, {m}, {m}],",
            '      iterator_types = ["parallel", "parallel"]}',
            f"      ins(%t{k}, %w : {t}, {t}) outs(%e : {t}) {{",
            "  ^bb0(%a: f32, %b: f32, %o: f32):",
            "    %s = arith.addf %a, %b : f32",
            "    linalg.yield %s : f32",
            f"  }} -> {t}",
        ]
    return "\n".join([*lines, f"  return %t{n} : {t}", "}"])


def schedule(n: int) -> str:
    """n layers of fill + matmul; the script tiles each matmul and fuses its fill."""
    t, h = "tensor<64x64xf32>", "!transform.any_op"
    lines = [
        "module attributes {transform.with_named_sequence} {",
        f"func.func @entry(%t0: {t}, %w: {t}) -> {t} {{",
        f"  %e = tensor.empty() : {t}",
        "  %z = arith.constant 0.0 : f32",
    ]
    for k in range(n):
        lines += [
            f"  %f{k} = linalg.fill ins(%z : f32) outs(%e : {t}) -> {t}",
            f"  %t{k + 1} = linalg.matmul ins(%t{k}, %w : {t}, {t}) outs(%f{k} : {t}) -> {t}",
        ]
    lines += [
        f"  return %t{n} : {t}",
        "}",
        f"transform.named_sequence @__transform_main(%root: {h} {{transform.readonly}}) {{",
        f'  %all = transform.structured.match ops{{["linalg.matmul"]}} in %root : ({h}) -> {h}',
        f"  transform.foreach %all : {h} {{",
        f"  ^bb0(%op: {h}):",
        f"    %fill = transform.get_producer_of_operand %op[2] : ({h}) -> {h}",
        "    %tiled, %loop = transform.structured.tile_using_forall %op tile_sizes [16, 32]",
        f"        : ({h}) -> ({h}, {h})",
        "    %fused, %new = transform.structured.fuse_into_containing_op %fill into %loop",
        f"        : ({h}, {h}) -> ({h}, {h})",
        "  }",
        "  transform.yield",
        "}",
        "}",
    ]
    return "\n".join(lines)


def layers(n: int) -> str:
    """The layers of `schedule`, without the script."""
    return schedule(n).partition("transform.named_sequence @")[0] + "}"


def _generic(result: str, inputs: list[str], output: str, t: str) -> str:
    """The sum of the first input and the last, element by element."""
    maps = ", ".join(["affine_map<(i, j) -> (i, j)>"] * (len(inputs) + 1))
    arguments = ", ".join(f"%a{k}: f32" for k in range(len(inputs) + 1))
    return f"""  {result} = linalg.generic {{indexing_maps = [{maps}],
      iterator_types = ["parallel", "parallel"]}}
      ins({", ".join(inputs)} : {", ".join([t] * len(inputs))}) outs({output} : {t}) {{
  ^bb0({arguments}):
    %s = arith.addf %a0, %a{len(inputs) - 1} : f32
    linalg.yield %s : f32
  }} -> {t}"""


def dynamic_chain(n: int) -> str:
    """A chain of n ops, each of which takes the shape of its output from its input."""
    t = "tensor<?x?xf32>"
    lines = [f"func.func @entry(%t0: {t}, %w: {t}) -> {t} {{"]
    lines += [f"  %c{d} = arith.constant {d} : index" for d in range(2)]
    for k in range(n):
        lines += [f"  %d{d}_{k} = tensor.dim %t{k}, %c{d} : {t}" for d in range(2)]
        lines += [f"  %e{k} = tensor.empty(%d0_{k}, %d1_{k}) : {t}"]
        lines += [_generic(f"%t{k + 1}", [f"%t{k}", "%w"], f"%e{k}", t)]
    return "\n".join([*lines, f"  return %t{n} : {t}", "}"])


def fan_out(n: int) -> str:
    """One producer with n users, all of whose results are returned."""
    t = "tensor<64x64xf32>"
    types = ", ".join([t] * n)
    lines = [f"func.func @entry(%x: {t}, %w: {t}) -> ({types}) {{", f"  %e = tensor.empty() : {t}"]
    lines += [_generic("%p", ["%x"], "%e", t)]
    lines += [_generic(f"%t{k}", ["%p", "%w"], "%e", t) for k in range(n)]
    return "\n".join([*lines, f"  return {', '.join(f'%t{k}' for k in range(n))} : {types}", "}"])


def siblings(n: int, on_tensors: bool = False) -> str:
    """n loops, and a script that fuses each in turn with the loop made of those before it."""
    t, h = "tensor<64xf32>" if on_tensors else "memref<64xf32>", "!transform.any_op"
    types = ", ".join([t] * n * on_tensors)
    lines = ["module attributes {transform.with_named_sequence} {"]
    lines += [f"func.func @entry(%x: f32, %t: {t}) -> ({types}) {{"]
    lines += [f"  %c{c} = arith.constant {c} : index" for c in (0, 1, 64)]
    lines += [f"  %b{k} = memref.alloc() : {t}" for k in range(n) if not on_tensors]
    loop = "scf.for %i = %c0 to %c64 step %c1"
    for k in range(n):
        body = f"%b = tensor.insert %x into %a[%i] : {t}  scf.yield %b : {t}"
        carrying = f"  %r{k} = {loop} iter_args(%a = %t) -> {t} {{ {body} }}"
        lines += [carrying if on_tensors else f"  {loop} {{ memref.store %x, %b{k}[%i] : {t} }}"]
    lines += [
        f"  return {', '.join(f'%r{k}' for k in range(n))} : {types}" if on_tensors else "  return",
        "}",
        f"transform.named_sequence @__transform_main(%root: {h} {{transform.readonly}}) {{",
        f'  %all = transform.structured.match ops{{["scf.for"]}} in %root : ({h}) -> {h}',
        f"  %l:{n} = transform.split_handle %all : ({h}) -> ({', '.join([h] * n)})",
    ]
    for k in range(1, n):
        so_far = f"%f{k - 1}" if k > 1 else "%l#0"
        lines += [f"  %f{k} = transform.loop.fuse_sibling {so_far} into %l#{k} : ({h}, {h}) -> {h}"]
    return "\n".join([*lines, "  transform.yield", "}", "}"])


def calls(n: int) -> str:
    """n functions, each of which calls the one before it."""
    lines = ["func.func private @f0(%x: f32) -> f32 { return %x : f32 }"]
    for k in range(1, n + 1):
        lines += [
            f"func.func {'private ' * (k < n)}@f{k}(%x: f32) -> f32 {{",
            f"  %y = call @f{k - 1}(%x) : (f32) -> f32",
            "  %z = arith.addf %y, %x : f32",
            "  return %z : f32",
            "}",
        ]
    return "\n".join(lines)


def deep_nests(n: int) -> str:
    """Two nests of n loops, the first of which feeds the second."""
    t, at = f"memref<{'2x' * n}f32>", ", ".join(f"%i{k}" for k in range(n))
    lines = [f"func.func @entry(%b0: {t}, %b2: {t}) {{", f"  %b1 = memref.alloc() : {t}"]
    for nest in range(2):
        lines += [f"  affine.for %i{k} = 0 to 2 {{" for k in range(n)]
        lines += [f"    %x = affine.load %b{nest}[{at}] : {t}"]
        lines += [f"    affine.store %x, %b{nest + 1}[{at}] : {t}", "  " + "}" * n]
    return "\n".join([*lines, "  return", "}"])
