"""Python as the host of a call.

This goes through Python's C interface. A ctypes callback would print and drop an exception that is
raised as it starts, which is just where a pending Ctrl-C is.
"""

from xdsl_ext.native.builder import I1, I32, I64, PTR, VOID, Builder, Value
from xdsl_ext.native.runtime.state import Call, Routine


def _call_python(b: Builder, pointer: Value, request: Value, words: Value) -> Value:
    """Call the Python object in `host_data` with the request and the address of its words."""
    call = Call(pointer)
    state = b.call("PyGILState_Ensure", I32)
    numbers = [
        b.call("PyLong_FromLongLong", PTR, n) for n in (request, words.cast("ptrtoint", I64))
    ]
    tuple = b.call("PyTuple_New", PTR, len(numbers))
    for position, number in enumerate(numbers):
        b.call("PyTuple_SetItem", I32, tuple, position, number)
    result = b.call("PyObject_CallObject", PTR, call.host_data, tuple)
    with b.when(result.eq(0)):
        exception = call.address(Call.exception)
        b.call("PyErr_Fetch", VOID, *(exception.offset(part, PTR) for part in range(3)))
    for reference in (result, tuple):
        b.call("Py_DecRef", VOID, reference)
    b.call("PyGILState_Release", VOID, state)
    return result.ne(0)


python_host = Routine("xdsl_ext_python_host", I1, (PTR, I64, PTR), _call_python)
