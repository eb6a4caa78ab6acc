"""Installs a wrapper around an operator's CUDA implementation in PyTorch's dispatcher.

From PyTorch 2.9, the implementation can be fetched from the dispatcher, and the wrapper replaces
it. In older releases the implementation must stay registered. There the wrapper is registered under
BackendSelect, the last dispatch key before a device's own, and forwards the calls that are for
other devices.
"""

from collections.abc import Callable
from typing import Any

import torch

from . import operators

Key = torch._C.DispatchKey


def replace_implementation(library: Any, operator: Any) -> None:
    wrapper = operators.wrap(operator, torch.library.get_kernel(operator, "CUDA").call_boxed)
    library.impl(operator, wrapper, "CUDA", with_keyset=True)


def has_kernel(operator: Any, key: Any) -> bool:
    return torch._C._dispatch_has_kernel_for_dispatch_key(operator.name(), key)


def passed_on(operator: Any) -> Callable[..., Any]:
    """Returns a function that forwards the operator to a device other than CUDA.

    The CPU multiplies a 16-bit tensor by a Python number in 32 bits. On the CPU the number is
    therefore passed unchanged, and not first rounded to the tensor's type.
    """
    takes_numbers = torch._C._should_allow_numbers_as_tensors(operator._opname)
    keeps_numbers = takes_numbers and has_kernel(operator, Key.CPU)

    def call(keys: Any, /, *arguments: Any, **keywords: Any) -> Any:
        if keeps_numbers and keys.highestPriorityTypeId() == Key.CPU:
            return operator._op_dk(Key.CPU, *arguments, **keywords)
        arguments = operators.with_numbers_as_tensors(operator, arguments)
        return operator.redispatch(keys, *arguments, **keywords)

    return call


def precede_implementation(library: Any, operator: Any) -> None:
    # A factory such as arange has its own kernel under this key. It leaves the work to an operator
    # that takes a tensor, and that operator is wrapped.
    if has_kernel(operator, Key.BackendSelect):
        return
    on_card, elsewhere = operators.wrap(operator, operator.redispatch), passed_on(operator)

    def choose(keys: Any, /, *arguments: Any, **keywords: Any) -> Any:
        keys = keys.remove(Key.BackendSelect)
        chosen = on_card if keys.highestPriorityTypeId() == Key.CUDA else elsewhere
        return chosen(keys, *arguments, **keywords)

    library.impl(operator, choose, "BackendSelect", with_keyset=True)


install_wrapper = (
    replace_implementation if hasattr(torch.library, "get_kernel") else precede_implementation
)
