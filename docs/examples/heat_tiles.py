def schedule(s):
    s.inline(s.match("func.call"))
    *_, steps = s.match("affine.for", within=s.match("func.func")[0])
    times = []
    for sweep in (0, 1):
        row, column = f"(2 * t + i + {sweep}) floordiv 32", f"(2 * t + j + {sweep}) floordiv 512"
        times.append(f"(t, i, j) -> ({row} + {column}, parallel {row}, t, {sweep}, i, j)")
    s.affine_reorder(steps, times)
