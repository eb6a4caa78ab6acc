"""Runs one call of an operator: launches its kernels, and then computes its results on the CPU.

A CUDA implementation may call other operators. Each inner operator is computed as it returns, so
the outer implementation gets real values when it reads a size or a maximum. An operator that
launches no kernels of its own needs no further computing. If an inner operator cannot be computed
alone, the operator that called it is computed as a whole.
"""

import hashlib
import sys
import threading
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from . import driver, substitutes
from .buffers import Buffers, is_on_card, leaves, mapped, same_bits, span

# simgpu keeps one stack of open operators, so threads take turns.
lock = threading.RLock()
open_calls: list["Call"] = []

# Fills the input bytes that no kernel referred to. Repeated, this byte is a moderate number in
# every floating-point type, and is out of range as an index.
UNSEEN_BYTE = 0x3F


class UncomputableError(Exception):
    pass


class Call:
    def __init__(self, operator: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> None:
        self.operator = operator
        self.arguments = arguments
        self.keywords = keywords
        self.named = dict(
            zip((a.name for a in operator._schema.arguments), arguments, strict=False)
        )
        self.named |= keywords
        self.tensors = list(filter(is_on_card, leaves(list(self.named.values()))))
        self.buffers = Buffers()
        self.seed = self.draw_seed() if torch.Tag.nondeterministic_seeded in operator.tags else 0
        self.has_uncomputed_part = False

    def draw_seed(self) -> int:
        """Derives a seed from the state of the CUDA generator, which the operator then advances.
        Checkpointing, and resuming from a saved state, therefore draw the same values again."""
        torch.cuda.init()  # type: ignore[no-untyped-call]
        if torch.cuda.is_current_stream_capturing():
            return 0
        device = self.tensors[0].device.index if self.tensors else torch.cuda.current_device()
        generator = self.named.get("generator") or torch.cuda.default_generators[device]
        state = f"{generator.initial_seed()} {generator.get_offset()}"
        return int.from_bytes(hashlib.sha256(state.encode()).digest()[:4], "little")

    def mutated(self) -> list[Tensor]:
        parameters = self.operator._schema.arguments
        names = [a.name for a in parameters if a.alias_info is not None and a.alias_info.is_write]
        return list(filter(is_on_card, leaves([self.named.get(name) for name in names])))

    def compute(self, buffers: Buffers, results: Any) -> list[Tensor]:
        """Computes every output into `buffers`, and returns the CUDA results that got values."""
        arguments, keywords = mapped(buffers.on_cpu, (self.arguments, self.keywords))
        if not torch._C._should_allow_numbers_as_tensors(self.operator._opname):
            arguments = with_numbers_as_tensors(self.operator, arguments)
        places = [buffers.on_cpu(tensor).data_ptr() for tensor in self.mutated()]
        try:
            values = substitutes.compute(self.operator, arguments, keywords, self.seed)
        except NotImplementedError as error:
            raise UncomputableError("PyTorch has no CPU implementation of it") from error
        if places != [buffers.on_cpu(tensor).data_ptr() for tensor in self.mutated()]:
            raise UncomputableError("its CPU implementation resizes an output")
        pairs = zip(leaves(results), leaves(values), strict=False)
        given = [(x, value) for x, value in pairs if isinstance(x, Tensor) and x.numel() > 0]
        for result, value in given:
            if value is substitutes.UNUSED:
                continue
            if value is None or value.numel() != result.numel():
                raise UncomputableError("its CPU implementation returns a result of another size")
            target = buffers.on_cpu(result)
            if target.data_ptr() != value.data_ptr():
                target.copy_(value.reshape(result.shape))
        return [x for x, value in given if x.is_cuda and value is not substitutes.UNUSED]

    def trial_with_other_unseen_bytes(self, results: Any) -> Buffers | None:
        """Computes a trial result if some input bytes are unknown, and otherwise returns None.

        The bytes of an input that no kernel referred to are unknown. That is harmless if only the
        input's shape matters. To check, the trial fills those bytes with UNSEEN_BYTE and the real
        computation fills them with zeros, and `finish` compares the outputs.
        """
        inputs = [x for x in self.tensors if x.numel() > 0 and self.buffers.has(x)]
        if all(driver.saw(*span(x)) for x in inputs):
            return None
        driver.fill_unseen(UNSEEN_BYTE)
        trial = self.buffers.cloned()
        driver.fill_unseen(0)
        try:
            self.compute(trial, results)
        except (RuntimeError, IndexError) as error:
            raise UncomputableError(
                "simgpu cannot see its kernels read one of its inputs"
            ) from error
        return trial

    def finish(self, results: Any) -> None:
        """Computes the results, checks them against what the kernels accessed, and stores them."""
        trial = self.trial_with_other_unseen_bytes(results)
        mutated = [x for x in self.mutated() if x.numel() > 0]
        unwritten = [(x, self.buffers.on_cpu(x).clone()) for x in mutated if not was_written(x)]
        fresh = [x for x in filter(is_on_card, leaves(results)) if not self.buffers.has(x)]
        valued = self.compute(self.buffers, results)
        on_cpu = self.buffers.on_cpu
        if any(not same_bits(on_cpu(x), before) for x, before in unwritten) or any(
            not was_written(x) for x in valued if any(x is other for other in fresh)
        ):
            raise UncomputableError("simgpu cannot see its kernels write one of its outputs")
        outputs = filter(was_written, valued + mutated)
        if trial is not None and not all(same_bits(on_cpu(x), trial.on_cpu(x)) for x in outputs):
            raise UncomputableError("simgpu cannot see its kernels read one of its inputs")
        # Inputs are stored too, because batch norm updates its running statistics although its
        # schema does not mark them as mutated.
        self.buffers.store(self.tensors + valued)

    def settle(self, results: Any) -> bool:
        """Runs the operator's work and computes its results if necessary. Returns whether the
        results were computed and stored."""
        findings = driver.run()
        if findings & driver.FAULTED or not (
            findings & driver.LAUNCHED or self.has_uncomputed_part
        ):
            return False
        try:
            if findings & driver.READ_MADE_UP:
                raise UncomputableError("one of its inputs was never computed")
            with torch.no_grad(), torch.autocast("cpu", enabled=False):
                self.finish(results)
        except UncomputableError as reason:
            if len(open_calls) == 1:
                driver.cannot_compute(str(self.operator), str(reason))
            open_calls[-2].has_uncomputed_part = True
            return False
        return True


def was_written(tensor: Tensor) -> bool:
    return bool(driver.wrote(*span(tensor)))


def with_numbers_as_tensors(operator: Any, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    """Converts Python numbers to tensors where the schema wants a tensor.

    The 2 of `x * 2` reaches Python as a number, but the CUDA implementation needs a tensor. The new
    tensor has the type that the number would have been promoted to.
    """
    other = next((x for x in arguments if isinstance(x, Tensor)), None)

    def convert(parameter: Any, value: Any) -> Any:
        if not isinstance(value, int | float | complex) or str(parameter.type) != "Tensor":
            return value
        widest = {float: torch.float64, complex: torch.complex128}.get(type(value))
        exact = torch.tensor(value, dtype=widest, device="cpu")
        return exact if other is None else exact.to(torch.result_type(other, value))

    return tuple(map(convert, operator._schema.arguments, arguments))


def wrap(operator: Any, implementation: Callable[..., Any]) -> Callable[..., Any]:
    """Returns a wrapper that runs the CUDA implementation and then computes its results.

    PyTorch fails an internal assertion when an implementation passes a Python number that it has
    put on the card to another wrapped operator. The wrapper reports that as "cannot compute".
    """
    name = str(operator).encode()

    def run_operator(keys: Any, /, *arguments: Any, **keywords: Any) -> Any:
        with lock, torch._C.DisableTorchFunction():
            call = Call(operator, arguments, keywords)
            is_computed = False
            driver.begin(name)
            open_calls.append(call)
            try:
                for tensor in call.tensors:
                    call.buffers.watch(tensor)
                arguments = with_numbers_as_tensors(operator, arguments)
                results = implementation(keys, *arguments, **keywords)
                is_computed = call.settle(results)
            except RuntimeError as error:
                if "tensor._is_zerotensor()" in str(error):
                    driver.cannot_compute(
                        str(operator), "pass a tensor in place of the Python number"
                    )
                raise
            finally:
                open_calls.pop()
                driver.end(is_computed)
            return results

    return run_operator


def answer_host_read(address: int, size_bytes: int) -> None:
    """Supplies a number that an open operator is about to copy to the host. For example, nonzero
    counts on the card, and reads the count to size its result."""
    if not lock.acquire(blocking=False):
        return  # The open operators belong to another thread.
    try:
        for call in open_calls:
            answer = substitutes.ANSWERS.get(call.operator._opname)
            if answer is not None and size_bytes <= 8:
                driver.run()
                value = answer(*map(call.buffers.on_cpu, call.arguments))
                driver.answer(address, size_bytes, value.to_bytes(size_bytes, sys.byteorder))
                break
    finally:
        lock.release()
