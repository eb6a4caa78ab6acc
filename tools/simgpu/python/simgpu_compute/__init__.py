"""Gives PyTorch real values on simgpu, when SIMGPU_COMPUTE=1.

simgpu cannot execute GPU code, so this package wraps each operator's CUDA implementation. The
wrapper first runs that implementation, which launches the real kernels. A pager such as memshim
moves pages for the kernels as it would on a real card, and simgpu records the bytes that the
kernels would have read. PyTorch's CPU implementation then computes from those bytes, and the
results go into the physical memory that the kernels would have written.

No copy of a tensor is kept from one operator to the next, so a byte that the pager loses stays
lost.
"""

import io
import sys
import warnings
from typing import Any

import torch

from . import cudnn, dispatch, driver, operators

KEYS = ("CUDA", "CompositeExplicitAutograd", "CompositeExplicitAutogradNonFunctional")

# The wrappers stay registered for as long as their library object lives.
libraries: list[torch.library.Library] = []


def needs_wrapper(operator: Any) -> bool:
    """Skips views and plain allocations, which launch nothing and are most of a job's calls."""
    # `2 ** x` calls this operator with the 2 in a kind of CUDA tensor that Python cannot receive.
    if operator is torch.ops.aten.pow.Tensor_Tensor_out:
        return False
    is_view = operator.is_view or torch.Tag.inplace_view in operator.tags
    return not is_view and not operator._opname.startswith(("empty", "new_empty", "set_"))


def install() -> None:
    """Wraps the aten operators. sitecustomize.py calls this just after torch is imported."""
    if not hasattr(torch._ops.OpOverload, "redispatch"):
        driver.cannot_compute(f"with PyTorch {torch.__version__}", "--compute needs 2.4 or newer")
    # simgpu exits at once when it cannot compute, which would lose any output that is buffered.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)
    libraries.append(library := torch.library.Library("aten", "IMPL"))  # type: ignore[no-untyped-call]
    registered = torch._C._dispatch_get_registrations_for_dispatch_key
    names = {name for key in KEYS for name in registered(key) if name.startswith("aten::")}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
        for name in sorted(names):
            packet, _, overload = name.removeprefix("aten::").partition(".")
            operator = getattr(getattr(torch.ops.aten, packet), overload or "default")
            if needs_wrapper(operator):
                dispatch.install_wrapper(library, operator)
    cudnn.install()
    driver.listen_for_host_reads(operators.answer_host_read)
