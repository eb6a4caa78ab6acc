"""Lets a client job tell simgpu where its buffers are.

simgpu checks and times a kernel that it cannot execute by the buffers that the kernel's parameters
point into. It normally learns of those buffers from the CUDA runtime's allocations. The client jobs
allocate through the driver API, where memshim answers and simgpu sees nothing.
"""

import ctypes


def announce(address, size_bytes):
    note = ctypes.CDLL("libcuda.so.1").simgpu_note_tensor
    note(ctypes.c_uint64(address), ctypes.c_int64(size_bytes))
