"""Calls every function of the memshim Python module on real tensors. test_module.py runs this under
a 64 MiB device limit."""

import json
from pathlib import Path

import memshim
import pytest
import torch

MIB = 1 << 20

values = torch.randn(4, 2 * MIB)
weight, first, second, third = (row.cuda() for row in values)

memshim.name(weight, "w\0\udcff", "parameter")
memshim.offload_parameter("weight", weight.view(1024, -1).T)
memshim.create_checkpoint(3, [first, second])
memshim.create_checkpoint(4, third)
statistics = memshim.statistics()
assert statistics.host_bytes >= 32 * MIB and statistics.device_bytes <= 8 * MIB
assert (statistics.checkpoint_count, statistics.offloaded_parameters_count) == (2, 1)
assert statistics.parameter_bytes == 8 * MIB and statistics.steps is None

memshim.pin(weight)
memshim.prefetch(first)
memshim.prefetch(first[:0])
memshim.set_importance(second, 1)
torch.cuda.synchronize()
assert memshim.statistics().bytes_to_device >= 16 * MIB
memshim.unpin(weight)
assert memshim.optimize() >= 16 * MIB
assert all(
    torch.equal(a.cpu(), b) for a, b in zip((weight, first, second, third), values, strict=True)
)

ballast = torch.zeros(30 * MIB, dtype=torch.uint8, device="cuda")
assert [(item.id, item.priority) for item in memshim.advice()] == [("usage", "high")]

memshim.configure_compute(batch_size=64, batch_window=1, precision="bf16")
memshim.mark_step()
assert memshim.compute_state().batch_size == 58
state = memshim.update_compute(0.25, 0.95)
assert (state.batch_size, state.precision, state.mean_memory_use) == (70, "bf16", 0.25)

analysis = memshim.analyze_model(10, MIB, 4, 256 * MIB, batch=2, layer_activation_bytes=17 * MIB)
assert analysis.partitions[-1] == memshim.Partition(3, 7, 9, 3 * MIB, 88 * MIB)
assert (analysis.largest_batch, analysis.saved_by_optimizer_offload) == (10, 36 * MIB)
assert analysis.advice.startswith("It fits")
with pytest.raises(memshim.DoesNotFitError, match=r"16\.0 MiB more") as failure:
    memshim.analyze_model(2, MIB, 1, 16 * MIB)
assert failure.value.excess_bytes == 16 * MIB

for error, call in [
    (memshim.NotManagedError, lambda: memshim.pin(values)),
    (TypeError, lambda: memshim.pin([1])),
    (ValueError, lambda: memshim.set_importance(weight, 2)),
    (ValueError, lambda: memshim.name(weight, "w", "weight")),
    (ValueError, lambda: memshim.analyze_model(-1, 1, 1, 1)),
    (ValueError, lambda: memshim.create_checkpoint(-1, weight)),
    (TypeError, lambda: memshim.configure_compute(batch=1)),
    (memshim.CannotWriteError, lambda: memshim.write_report("missing/r.json")),
]:
    with pytest.raises(error):
        call()

memshim.write_report(Path("now.json"))
report = json.loads(Path("now.json").read_text())
assert [buffer["name"] for buffer in report["named_buffers"]][:3] == [
    "w\ufffd?",
    "weight",
    "checkpoint of layer 3",
]
assert report["optimizations"]["latest"][-1]["trigger"] == "request"

layers = torch.nn.Sequential(*(torch.nn.Linear(1024, 1024) for _ in range(2))).cuda()
before = memshim.statistics()
memshim.offload_parameter("layers", layers)
after = memshim.statistics()
assert after.offloaded_parameters_count == before.offloaded_parameters_count + 4
assert after.bytes_to_host >= before.bytes_to_host + 8 * MIB
memshim.pin([layers[0], layers[1].parameters()])
torch.cuda.synchronize()
assert memshim.statistics().bytes_to_device >= after.bytes_to_device + 8 * MIB
memshim.unpin(layers)
memshim.name([first, second], "pair")
with pytest.raises(memshim.NotManagedError):
    memshim.prefetch(torch.nn.Linear(1, 1))
memshim.write_report("now.json")
names = {buffer["name"] for buffer in json.loads(Path("now.json").read_text())["named_buffers"]}
assert {"layers.0.weight", "layers.1.bias", "pair.1"} <= names
