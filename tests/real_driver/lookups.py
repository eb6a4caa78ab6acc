"""Prints, as JSON, what libcuda.so.1 answers for each symbol on stdin, through dlsym and through
both forms of cuGetProcAddress.

An answer has the call's result, its query status, and the function's location. The location is a
library's file name, an offset in that library, and the symbol at that offset.
"""

import ctypes
import functools
import json
import os
import sys

VERSIONS = [
    1000 * major + 10 * minor for major in range(2, 15) for minor in range(10 if major > 10 else 6)
]


class Place(ctypes.Structure):
    _fields_ = (
        ("file", ctypes.c_char_p),
        ("base", ctypes.c_void_p),
        ("symbol", ctypes.c_char_p),
        ("start", ctypes.c_void_p),
    )


@functools.cache
def place_of(address):
    place = Place()
    if not address or not ctypes.CDLL(None).dladdr(ctypes.c_void_p(address), ctypes.byref(place)):
        return None
    symbol = place.symbol.decode() if place.start == address else None
    return os.path.basename(place.file.decode()), address - place.base, symbol


def main():
    driver = ctypes.CDLL("libcuda.so.1")
    symbols = sys.stdin.read().split()
    answers = {}
    for symbol in symbols:
        answers[symbol] = 0, 0, place_of(ctypes.cast(driver[symbol], ctypes.c_void_p).value)
    look_up, old_look_up = driver.cuGetProcAddress_v2, driver.cuGetProcAddress
    for name in sorted({symbol.split("_")[0] for symbol in symbols} | {"", "cuNoSuchCall"}):
        for version in VERSIONS:
            for flags in range(3):
                function, status = ctypes.c_void_p(), ctypes.c_int(-1)
                question = name.encode(), ctypes.byref(function), version, ctypes.c_uint64(flags)
                result = look_up(*question, ctypes.byref(status))
                answers[f"{name} {version} {flags}"] = (
                    result,
                    status.value,
                    place_of(function.value),
                )
            function = ctypes.c_void_p()
            result = old_look_up(name.encode(), ctypes.byref(function), version, ctypes.c_uint64(0))
            answers[f"{name} {version} old"] = result, 0, place_of(function.value)
    json.dump(answers, sys.stdout)


main()
