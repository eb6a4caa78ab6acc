"""Checks simgpu's model of what PyTorch's kernels write, for test_schemas.py. It runs every
mutating operator for which it can build arguments, and compares the modelled writes with the
operator's schema.

simgpu gives each byte a version that changes at every write. The output is JSON: for each operator,
the arguments that the schema marks as written but whose version did not change, or null if the
operator did not run. The arguments are built from the schema alone, so some operators refuse them.
"""

import contextlib
import ctypes
import itertools
import json
import os
import random
import re
import warnings
from pathlib import Path

import torch
from torch.utils._pytree import tree_leaves

# These operators are skipped. They belong to cuDNN, or need cuSOLVER, MAGMA, cuFFT or cuSPARSE, for
# which simgpu has no stand-ins.
OTHER_LIBRARIES = re.compile(
    "linalg|cholesky|triangular|lu_|geqrf|ormqr|orgqr|svd|qr|inverse|det|fft|cudnn|miopen|sparse|mkldnn"
)
INTEGER_NAMES = re.compile("ind(ex|ices)|target|offsets|growth_tracker|counts|sorter")
SCALAR_NAMES = re.compile("state_steps|found_inf|scale$|growth_tracker|^lr$|^value$|total_weight")
SHAPES = [(8, 8), (8,), (8, 8, 8), (2, 2, 8, 8), (2, 2, 4, 4, 4)]
DTYPES = [torch.float32, torch.bfloat16, torch.float64, torch.int64]
# PyTorch compiles these operators' kernels at run time, which is slow, so each runs in only one
# variant.
COMPILED_LATE = re.compile(r"special_|gamma|i0|erfinv|erfc|sinc|gcd|lcm")
GUESSES = 200

driver = ctypes.CDLL("libcuda.so.1")
version = ctypes.CFUNCTYPE(ctypes.c_uint64, ctypes.c_uint64)(("simgpu_version", driver))


class Statistics(ctypes.Structure):
    _fields_ = (("clock_ns", ctypes.c_uint64), ("rest", ctypes.c_uint64 * 32))


statistics = ctypes.CFUNCTYPE(Statistics)(("simgpu_stats", driver))


def make_tensor(shape, dtype, is_strided):
    if is_strided and shape:
        return torch.ones(*shape[:-1], 2 * shape[-1], dtype=dtype, device="cuda")[..., ::2]
    return torch.ones(shape, dtype=dtype, device="cuda")


def make_argument(parameter, shape, dtype, is_strided, choose):
    """Build one argument. `choose` picks from a list of candidates, of which the first is the
    likeliest to be accepted."""
    kind, name = str(parameter.type), parameter.name
    if kind in ("Tensor", "List[Tensor]", "List[Optional[Tensor]]"):
        shape = choose([() if SCALAR_NAMES.search(name) else shape, (8,), (), (0,)])
        dtype = torch.int64 if INTEGER_NAMES.search(name) else dtype
        dtype = {"growth_tracker": torch.int32, "mask": torch.bool, "condition": torch.bool}.get(
            name, dtype
        )
        dtype = choose(
            [dtype, torch.bool, torch.int32, torch.complex64] if parameter.is_out else [dtype]
        )
        tensors = [make_tensor(shape, dtype, is_strided) for _ in range(1 + (kind != "Tensor"))]
        return tensors[0] if kind == "Tensor" else tensors
    candidates = {
        "int": [0, 1] if "dim" in name else [2, 1, 0, -100],
        "float": [0.5, 2.0],
        "number": [2],
        "bool": [True, False],
        "str": ["mean", "add"],
        "List[int]": [[0]] if "dim" in name else [[n] * (parameter.N or 2) for n in (2, 1, 0, 8)],
        "List[number]": [[2, 2]],
        "Optional[number]": [None, 2],
        "Optional[Tensor]": [None, make_tensor(shape, dtype, is_strided)],
    }.get(kind, [None])
    has_sizes = kind == "List[int]" and "input_size" in name
    default = [parameter.default_value] if parameter.has_default_value() else []
    return list(shape) if has_sizes else choose(default + candidates)


def ends(tensor):
    """Return simgpu's versions of the tensor's first and last elements."""
    last = sum((n - 1) * step for n, step in zip(tensor.shape, tensor.stride(), strict=True))
    return [version(tensor.data_ptr() + offset * tensor.element_size()) for offset in (0, last)]


def unwritten_arguments(operator, *variant):
    """Return the names of the arguments that the schema marks as written but that simgpu saw no
    write to. Raise if the operator refuses the arguments."""
    parameters = operator._schema.arguments
    arguments = {p.name: make_argument(p, *variant) for p in parameters}
    written = [p.name for p in parameters if p.is_write]

    def call():
        positional = [arguments[p.name] for p in parameters if not p.kwarg_only]
        keywords = {p.name: arguments[p.name] for p in parameters if p.kwarg_only}
        start_ns = statistics().clock_ns
        operator(*positional, **keywords)
        if statistics().clock_ns == start_ns:
            raise ValueError("it launched nothing, as rounding an integer does")
        torch.cuda.synchronize()
        tensors = [(name, x) for name in written for x in tree_leaves(arguments[name])]
        return [(name, ends(x)) for name, x in tensors if x is not None and x.numel() > 0]

    # The first call gives `out=` tensors their sizes.
    before, after = call(), call()
    pairs = zip(before, after, strict=True)
    return {name for (name, old), (_, new) in pairs if old[0] == new[0] or old[1] == new[1]}


def mutating_operators():
    """Yield the operators to test. A generated `out=` form is skipped, because it only calls the
    plain form and copies, and has no kernels of its own."""
    has_kernel = torch._C._dispatch_has_kernel_for_dispatch_key
    for name in sorted(torch._C._dispatch_get_all_op_names()):
        packet, _, overload = name.removeprefix("aten::").partition(".")
        if name.startswith("aten::") and not OTHER_LIBRARIES.search(name):
            operator = getattr(getattr(torch.ops.aten, packet), overload or "default")
            is_generated = torch.Tag.generated in operator.tags and not has_kernel(name, "CUDA")
            changes_view = torch.Tag.inplace_view in operator.tags
            if operator._schema.is_mutable and not is_generated and not changes_view:
                yield operator


def try_variants(operator):
    """Return the written arguments that some variant left unwritten, or None if no variant could
    run."""
    outcomes = []

    def runs(*variant):
        with contextlib.suppress(RuntimeError, IndexError, ValueError, TypeError):
            outcomes.append(unwritten_arguments(operator, *variant))
            return True
        return False

    for dtype, is_strided in itertools.product(DTYPES, (False, True)):
        if not (outcomes and COMPILED_LATE.search(str(operator))):
            any(runs(shape, dtype, is_strided, lambda items: items[0]) for shape in SHAPES)
    chance = random.Random(str(operator))

    def guess(items):
        return items[0] if chance.random() < 0.5 else chance.choice(items)

    for _ in range(GUESSES):
        if not outcomes:
            runs(chance.choice(SHAPES), torch.float32, False, guess)
    # This raises after a fault, since no later operator could run in this process.
    torch.cuda.synchronize()
    return sorted(set().union(*outcomes)) if outcomes else None


def main():
    """Try the operators in a child process. Some crash on nonsensical arguments, and a new child
    then continues with the rest."""
    warnings.simplefilter("ignore")
    operators, log = list(mutating_operators()), Path("outcomes")
    log.write_text("")
    while (done := len(log.read_text().splitlines())) < len(operators):
        if os.fork() == 0:
            with log.open("a", buffering=1) as lines, contextlib.suppress(RuntimeError):
                for operator in operators[done:]:
                    print(json.dumps(try_variants(operator)), file=lines)
                os._exit(0)
            os._exit(1)
        if os.wait()[1] != 0:
            log.write_text(log.read_text() + "null\n")
    outcomes = map(json.loads, log.read_text().splitlines())
    print(json.dumps(dict(zip(map(str, operators), outcomes, strict=True))))


main()
