"""simgpu checks and times a kernel that it does not execute by the buffers that its parameters
point into. It learns of those from the runtime's allocations. These programs allocate through the
driver API, where memshim answers and simgpu sees nothing, so they tell simgpu themselves."""

import ctypes


def announce(address, size_bytes):
    note = ctypes.CDLL("libcuda.so.1").simgpu_note_tensor
    note(ctypes.c_uint64(address), ctypes.c_int64(size_bytes))
