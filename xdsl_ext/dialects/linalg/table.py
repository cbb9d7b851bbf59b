"""Every named op, one to a line, in the notation that `formula` describes."""

# ruff: noqa: E501
# fmt: off

# Ops whose indexing maps no attribute changes.
PLAIN = {
    "exp": "O[...] = exp(A[...])",
    "log": "O[...] = log(A[...])",
    "abs": "O[...] = abs(A[...])",
    "ceil": "O[...] = ceil(A[...])",
    "floor": "O[...] = floor(A[...])",
    "negf": "O[...] = negf(A[...])",
    "reciprocal": "O[...] = reciprocal(A[...])",
    "round": "O[...] = round(A[...])",
    "sqrt": "O[...] = sqrt(A[...])",
    "rsqrt": "O[...] = rsqrt(A[...])",
    "square": "O[...] = square(A[...])",
    "tanh": "O[...] = tanh(A[...])",
    "erf": "O[...] = erf(A[...])",
    "add": "O[...] = A[...] + B[...]",
    "sub": "O[...] = A[...] - B[...]",
    "mul": "O[...] = A[...] * B[...]",
    "div": "O[...] = div(A[...], B[...])",
    "div_unsigned": "O[...] = div_unsigned(A[...], B[...])",
    "max": "O[...] = max_signed(A[...], B[...])",
    "min": "O[...] = min_signed(A[...], B[...])",
    "powf": "O[...] = powf(A[...], B[...])",
    "select": "O[...] = select(A[...], B[...], C[...])",
    "copy": "O[...] = cast(A[...])",
    "fill": "O[...] = x[]",
    "fill_rng_2d": "O[m, n] = cast((f64(2147483647) + f64((i32(n) + ((i32(m) + seed[]) * i32(1103515245) + i32(12345))) * i32(1103515245) + i32(12345))) * ((b[] - a[]) * 2.3283064e-10) + a[])",

    "dot": "C[] += A[k] * B[k]",
    "matvec": "C[m] += A[m, k] * B[k]",
    "vecmat": "C[n] += A[k] * B[k, n]",
    "batch_matvec": "C[b, m] += A[b, m, k] * B[b, k]",
    "batch_vecmat": "C[b, n] += A[b, k] * B[b, k, n]",
    "mmt4d": "C[m, n, m0, n0] += A[m, k, m0, k0] * B[n, k, n0, k0] | m n k m0 n0 k0",
    "batch_mmt4d": "C[b, m, n, m0, n0] += A[b, m, k, m0, k0] * B[b, n, k, n0, k0] | b m n k m0 n0 k0",
    "quantized_matmul": "C[m, n] += (A[m, k] - za[]) * (B[k, n] - zb[])",
    "quantized_batch_matmul": "C[b, m, n] += (A[b, m, k] - za[]) * (B[b, k, n] - zb[])",

    "conv_1d": "O[w] += I[w+kw] * K[kw]",
    "conv_2d": "O[h, w] += I[h+kh, w+kw] * K[kh, kw]",
    "conv_3d": "O[d, h, w] += I[d+kd, h+kh, w+kw] * K[kd, kh, kw]",
}

# Ops that take `indexing_maps`, to transpose or broadcast an operand, and `cast`.
MATMULS = {
    "matmul": "C[m, n] += A[m, k] * B[k, n]",
    "batch_matmul": "C[b, m, n] += A[b, m, k] * B[b, k, n]",
    "batch_reduce_matmul": "C[m, n] += A[b, m, k] * B[b, k, n] | b m n k",
}

# Ops that take `strides` and `dilations`.
WINDOWED = {
    "conv_1d_nwc_wcf": "O[n, w, f] += I[n, w+kw, c] * K[kw, c, f]",
    "conv_1d_ncw_fcw": "O[n, f, w] += I[n, c, w+kw] * K[f, c, kw]",
    "conv_2d_nhwc_hwcf": "O[n, h, w, f] += I[n, h+kh, w+kw, c] * K[kh, kw, c, f]",
    "conv_2d_nhwc_fhwc": "O[n, h, w, f] += I[n, h+kh, w+kw, c] * K[f, kh, kw, c]",
    "conv_2d_nchw_fchw": "O[n, f, h, w] += I[n, c, h+kh, w+kw] * K[f, c, kh, kw]",
    "conv_2d_ngchw_fgchw": "O[n, g, f, h, w] += I[n, g, c, h+kh, w+kw] * K[f, g, c, kh, kw]",
    "conv_2d_ngchw_gfchw": "O[n, g, f, h, w] += I[n, g, c, h+kh, w+kw] * K[g, f, c, kh, kw]",
    "conv_2d_nhwgc_gfhwc": "O[n, h, w, g, f] += I[n, h+kh, w+kw, g, c] * K[g, f, kh, kw, c]",
    "conv_3d_ndhwc_dhwcf": "O[n, d, h, w, f] += I[n, d+kd, h+kh, w+kw, c] * K[kd, kh, kw, c, f]",
    "conv_3d_ncdhw_fcdhw": "O[n, f, d, h, w] += I[n, c, d+kd, h+kh, w+kw] * K[f, c, kd, kh, kw]",
    "conv_2d_nhwc_hwcf_q": "O[n, h, w, f] += (I[n, h+kh, w+kw, c] - zi[]) * (K[kh, kw, c, f] - zk[])",
    "conv_2d_nhwc_fhwc_q": "O[n, h, w, f] += (I[n, h+kh, w+kw, c] - zi[]) * (K[f, kh, kw, c] - zk[])",
    "conv_2d_nchw_fchw_q": "O[n, f, h, w] += (I[n, c, h+kh, w+kw] - zi[]) * (K[f, c, kh, kw] - zk[])",
    "conv_2d_ngchw_gfchw_q": "O[n, g, f, h, w] += (I[n, g, c, h+kh, w+kw] - zi[]) * (K[g, f, c, kh, kw] - zk[])",
    "conv_2d_nhwgc_gfhwc_q": "O[n, h, w, g, f] += (I[n, h+kh, w+kw, g, c] - zi[]) * (K[g, f, kh, kw, c] - zk[])",
    "conv_3d_ndhwc_dhwcf_q": "O[n, d, h, w, f] += (I[n, d+kd, h+kh, w+kw, c] - zi[]) * (K[kd, kh, kw, c, f] - zk[])",

    "depthwise_conv_1d_nwc_wc": "O[n, w, c] += I[n, w+kw, c] * K[kw, c]",
    "depthwise_conv_1d_ncw_cw": "O[n, c, w] += I[n, c, w+kw] * K[c, kw] | n w c kw",
    "depthwise_conv_1d_nwc_wcm": "O[n, w, c, m] += I[n, w+kw, c] * K[kw, c, m]",
    "depthwise_conv_2d_nhwc_hwc": "O[n, h, w, c] += I[n, h+kh, w+kw, c] * K[kh, kw, c]",
    "depthwise_conv_2d_nchw_chw": "O[n, c, h, w] += I[n, c, h+kh, w+kw] * K[c, kh, kw] | n h w c kh kw",
    "depthwise_conv_2d_nhwc_hwcm": "O[n, h, w, c, m] += I[n, h+kh, w+kw, c] * K[kh, kw, c, m]",
    "depthwise_conv_3d_ndhwc_dhwc": "O[n, d, h, w, c] += I[n, d+kd, h+kh, w+kw, c] * K[kd, kh, kw, c] | n d h w kd kh kw c",
    "depthwise_conv_3d_ncdhw_cdhw": "O[n, c, d, h, w] += I[n, c, d+kd, h+kh, w+kw] * K[c, kd, kh, kw] | n d h w kd kh kw c",
    "depthwise_conv_3d_ndhwc_dhwcm": "O[n, d, h, w, c, m] += I[n, d+kd, h+kh, w+kw, c] * K[kd, kh, kw, c, m] | n d h w m kd kh kw c",
    "depthwise_conv_2d_nhwc_hwc_q": "O[n, h, w, c] += (I[n, h+kh, w+kw, c] - zi[]) * (K[kh, kw, c] - zk[])",
    "depthwise_conv_2d_nhwc_hwcm_q": "O[n, h, w, c, m] += (I[n, h+kh, w+kw, c] - zi[]) * (K[kh, kw, c, m] - zk[])",

    "pooling_nwc_sum": "O[n, w, c] += I[n, w+kw, c] over W[kw]",
    "pooling_nwc_max": "O[n, w, c] max_signed= I[n, w+kw, c] over W[kw]",
    "pooling_nwc_min": "O[n, w, c] min_signed= I[n, w+kw, c] over W[kw]",
    "pooling_nwc_max_unsigned": "O[n, w, c] max_unsigned= I[n, w+kw, c] over W[kw]",
    "pooling_nwc_min_unsigned": "O[n, w, c] min_unsigned= I[n, w+kw, c] over W[kw]",
    "pooling_ncw_sum": "O[n, c, w] += I[n, c, w+kw] over W[kw]",
    "pooling_ncw_max": "O[n, c, w] max_signed= I[n, c, w+kw] over W[kw]",
    "pooling_nhwc_sum": "O[n, h, w, c] += I[n, h+kh, w+kw, c] over W[kh, kw]",
    "pooling_nhwc_max": "O[n, h, w, c] max_signed= I[n, h+kh, w+kw, c] over W[kh, kw]",
    "pooling_nhwc_min": "O[n, h, w, c] min_signed= I[n, h+kh, w+kw, c] over W[kh, kw]",
    "pooling_nhwc_max_unsigned": "O[n, h, w, c] max_unsigned= I[n, h+kh, w+kw, c] over W[kh, kw]",
    "pooling_nhwc_min_unsigned": "O[n, h, w, c] min_unsigned= I[n, h+kh, w+kw, c] over W[kh, kw]",
    "pooling_nchw_sum": "O[n, c, h, w] += I[n, c, h+kh, w+kw] over W[kh, kw]",
    "pooling_nchw_max": "O[n, c, h, w] max_signed= I[n, c, h+kh, w+kw] over W[kh, kw]",
    "pooling_ndhwc_sum": "O[n, d, h, w, c] += I[n, d+kd, h+kh, w+kw, c] over W[kd, kh, kw]",
    "pooling_ndhwc_max": "O[n, d, h, w, c] max_signed= I[n, d+kd, h+kh, w+kw, c] over W[kd, kh, kw]",
    "pooling_ndhwc_min": "O[n, d, h, w, c] min_signed= I[n, d+kd, h+kh, w+kw, c] over W[kd, kh, kw]",
}

ROWS = PLAIN | MATMULS | WINDOWED
