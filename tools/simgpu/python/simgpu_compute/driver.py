"""ctypes bindings for simgpu's operator calls, which tools/simgpu/include/simgpu.h explains."""

import ctypes
from collections.abc import Callable
from ctypes import c_bool, c_char_p, c_int, c_uint, c_uint64, c_void_p
from typing import Any, NoReturn

LAUNCHED, READ_MADE_UP, FAULTED = 1, 2, 4

library = ctypes.CDLL("libcuda.so.1")
listeners: list[object] = []  # ctypes frees a callback that nothing refers to


def declare(name: str, result: Any, *parameters: Any) -> Any:
    return ctypes.CFUNCTYPE(result, *parameters)((f"simgpu_{name}", library))


begin = declare("operator_begin", None, c_char_p)
watch = declare("operator_watch", None, c_uint64, c_uint64, c_void_p)
run = declare("operator_run", c_uint)
saw = declare("operator_saw", c_bool, c_uint64, c_uint64)
wrote = declare("operator_wrote", c_bool, c_uint64, c_uint64)
fill_unseen = declare("operator_fill_unseen", None, c_int)
store = declare("operator_store", None, c_uint64, c_uint64, c_void_p)
answer = declare("operator_answer", None, c_uint64, c_uint64, c_char_p)
end = declare("operator_end", None, c_bool)


def cannot_compute(what: str, why: str) -> NoReturn:
    declare("cannot_compute", None, c_char_p, c_char_p)(what.encode(), why.encode())
    raise AssertionError("simgpu did not end the process")


def listen_for_host_reads(listener: Callable[[int, int], None]) -> None:
    """Has the preloaded runtime stand-in call `listener(address, size)` before each asynchronous
    copy from device to host."""
    listeners.append(ctypes.CFUNCTYPE(None, c_uint64, ctypes.c_size_t)(listener))
    ctypes.CDLL(None).simgpu_listen_for_host_reads(listeners[-1])
