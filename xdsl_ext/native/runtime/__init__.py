"""What compiled code calls for memory, threads and failures. It is itself compiled by LLVM.

Only `python.py` calls into the interpreter. The rest needs the C library and POSIX threads alone.
"""
