"""Real values for PyTorch on simgpu, with SIMGPU_COMPUTE=1.

simgpu cannot execute GPU code. So every operator's CUDA implementation is wrapped. The wrapper
runs that implementation, which launches the real kernels, and a pager moves pages for them as it
would on a card. simgpu records the bytes that those kernels met. PyTorch's CPU implementation
computes from those bytes, and the results go into the physical memory that the kernels wrote.
Nothing is kept from one operator to the next, so a byte that a pager loses stays lost.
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
    """Views and bare allocations launch nothing, and are most of the calls in a step."""
    # `2 ** x` calls this with the 2 in a kind of CUDA tensor that cannot be passed to Python.
    if operator is torch.ops.aten.pow.Tensor_Tensor_out:
        return False
    is_view = operator.is_view or torch.Tag.inplace_view in operator.tags
    return not is_view and not operator._opname.startswith(("empty", "new_empty", "set_"))


def install() -> None:
    if not hasattr(torch._ops.OpOverload, "redispatch"):
        driver.cannot_compute(f"with PyTorch {torch.__version__}", "--compute needs 2.4 or newer")
    # simgpu ends the process when it cannot compute, and Python's buffer would then be lost.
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
