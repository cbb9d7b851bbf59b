"""A schedule for dense_relu.mlir, in Python. `xdsl-ext tune` can try its choices."""


def schedule(s):
    bias, relu = s.match("linalg.generic")
    matmul, fill = s.match("linalg.matmul"), s.match("linalg.fill")

    # The threads share blocks of rows. Each block passes through all four ops.
    relu, blocks = s.tile_using_forall(relu, [s.choose("block", [64, 32, 128]), 0])
    bias, _ = s.fuse_into_containing_op(bias, blocks)
    matmul, _ = s.fuse_into_containing_op(matmul, blocks)
    fill, _ = s.fuse_into_containing_op(fill, blocks)

    # Take the sum 64 terms at a time, so that they stay in the cache.
    matmul, _ = s.tile_using_for(matmul, [0, 0, 64])

    # Keep a tile of the product in registers, and add one term to it in each step.
    rows, columns = s.choose("rows", [4, 2, 8]), s.choose("columns", [16, 32, 64])
    s.tile_using_for(matmul, [rows, columns, 1])
    s.tile_using_for(s.merge_handles(fill, bias, relu), [1, 16])

    # Turn each op into vector ops, and carry the tile through its loop as a vector.
    s.apply_patterns(s.match("func.func"), "canonicalization")
    f = s.vectorize_children_and_apply_patterns(s.match("func.func"))
    folding = "fold_tensor_subset_ops_into_vector_transfers"
    s.apply_patterns(f, folding, "canonicalization", apply_cse=True)
    s.hoist_loop_invariant_subsets(s.match("scf.for"))
    s.apply_patterns(f, "lower_contraction lowering_strategy = outerproduct")
