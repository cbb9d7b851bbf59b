// y = (x * scale + shift) ^ 2, as three elementwise ops.
!t = tensor<?x?xf32>
#id = affine_map<(i, j) -> (i, j)>
#column = affine_map<(i, j) -> (j)>
func.func @entry(%x: !t, %scale: tensor<?xf32>, %shift: f32) -> !t {
  %scaled = linalg.generic {indexing_maps = [#id, #column, #id], iterator_types = ["parallel", "parallel"]}
      ins(%x, %scale : !t, tensor<?xf32>) outs(%x : !t) {
  ^bb0(%a: f32, %s: f32, %out: f32):
    %product = arith.mulf %a, %s : f32
    linalg.yield %product : f32
  } -> !t
  %shifted = linalg.generic {indexing_maps = [#id, #id], iterator_types = ["parallel", "parallel"]}
      ins(%scaled : !t) outs(%x : !t) {
  ^bb0(%a: f32, %out: f32):
    %sum = arith.addf %a, %shift : f32
    linalg.yield %sum : f32
  } -> !t
  %y = linalg.square ins(%shifted : !t) outs(%x : !t) -> !t
  return %y : !t
}
