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
