"""Running programs as machine code, through LLVM. It compiles the IR that it is given.

`lowering` rewrites a copy of the program down to loops on memrefs, `emitter` turns that into LLVM
IR, `jit` into code in this process, and `function` calls it on NumPy arrays.
"""
