"""Plans how to split a model of identical layers over devices. This needs no GPU."""

from ctypes import byref
from dataclasses import dataclass

from memshim import _native


@dataclass(frozen=True)
class Partition:
    """The consecutive layers that one device holds."""

    device: int
    first_layer: int
    last_layer: int
    parameters: int
    bytes: int


@dataclass(frozen=True)
class Analysis:
    """The result of `analyze_model`.

    The peak and the savings are in bytes, for the device that needs the most memory.
    `checkpoint_layers` lists the layers at which checkpointed segments start. `largest_batch` is
    None if the size of the activations was not given.
    """

    partitions: list[Partition]
    checkpoint_layers: list[int]
    peak_bytes: int
    largest_batch: int | None
    saved_by_partitions: int
    saved_by_checkpoints: int
    saved_by_optimizer_offload: int
    advice: str


def analyze_model(
    layers: int,
    layer_parameters: int,
    devices: int,
    device_limit_bytes: int,
    *,
    batch: int = 0,
    parameter_bytes: int = 0,
    optimizer_bytes: int = 0,
    layer_activation_bytes: int = 0,
    layer_input_bytes: int = 0,
) -> Analysis:
    """Splits the layers over the devices, and estimates the memory that training needs.

    The arguments are the fields of memshim_model in memshim.h, which also gives the default that
    each 0 stands for. Raises DoesNotFitError if the model is too large for the devices.
    """
    model, native = _native.Model(), _native.Analysis()
    model.fill(
        layers=layers,
        layer_parameters=layer_parameters,
        devices=devices,
        device_limit_bytes=device_limit_bytes,
        batch=batch,
        parameter_bytes=parameter_bytes,
        optimizer_bytes=optimizer_bytes,
        layer_activation_bytes=layer_activation_bytes,
        layer_input_bytes=layer_input_bytes,
    )
    try:
        _native.call("analyze_model", byref(model), byref(native))
    except _native.DoesNotFitError as error:
        error.excess_bytes = native.excess_bytes
        raise
    return Analysis(
        [Partition(**part.to_dict()) for part in native.partitions[: native.partition_count]],
        native.checkpoint_layers[: native.checkpoint_count],
        native.peak_bytes,
        native.largest_batch if layer_activation_bytes else None,
        native.saved_by_partitions,
        native.saved_by_checkpoints,
        native.saved_by_optimizer_offload,
        native.advice.decode(),
    )
