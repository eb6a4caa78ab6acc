"""Turns cuDNN off in PyTorch, since simgpu has no stand-in for it.

`memshim run --simulate` puts this folder on PYTHONPATH. The sitecustomize that it
would hide, if there is one, still runs.
"""

import importlib.machinery
import importlib.util
import os
import sys
from collections.abc import Sequence
from types import ModuleType


class CudnnSwitch:
    """An import hook that acts once, just after torch has been imported."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        spec = importlib.machinery.PathFinder.find_spec(name, path) if name == "torch" else None
        if spec is not None and spec.loader is not None:
            execute = spec.loader.exec_module

            def execute_then_switch(module: ModuleType) -> None:
                execute(module)
                module.backends.cudnn.enabled = False
                module.backends.cuda.enable_cudnn_sdp(False)

            spec.loader.exec_module = execute_then_switch  # type: ignore[method-assign]
        return spec


def run_hidden_sitecustomize() -> None:
    here = os.path.dirname(os.path.abspath(__file__))
    others = [entry for entry in sys.path if os.path.abspath(entry) != here]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", others)
    if spec is not None and spec.loader is not None:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


sys.meta_path.insert(0, CudnnSwitch())
run_hidden_sitecustomize()
