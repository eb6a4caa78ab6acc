"""Installs an import hook that prepares PyTorch and JAX to run on simgpu.

`memshim run --simulate` puts this folder on PYTHONPATH, so Python runs this file at startup. With
SIMGPU_COMPUTE=1, the hook installs simgpu_compute just after torch is imported. If this file hides
another sitecustomize module, that module is run too.
"""

import importlib.machinery
import importlib.util
import os
import sys
from collections.abc import Sequence
from types import CodeType, ModuleType


class FrozenLoader(importlib.machinery.SourceFileLoader):
    """Loads a module under a "<frozen ...>" file name, like Python's own internals. Profilers then
    attribute an allocation to the program's line, and not to the operator's wrapper."""

    def get_code(self, fullname: str) -> CodeType:
        return compile(self.get_data(self.path), f"<frozen {fullname}>", "exec")


def prepare(torch: ModuleType) -> None:
    if os.environ.get("SIMGPU_COMPUTE") == "1" and torch.version.cuda is not None:
        importlib.import_module("simgpu_compute").install()


class ImportHook:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        if name == "jax_cuda13_plugin":
            importlib.import_module("simgpu_jax").prepare()
        if name != "torch" and not name.startswith("simgpu_compute."):
            return None
        spec = importlib.machinery.PathFinder.find_spec(name, path)
        if spec is not None and spec.origin is not None and name != "torch":
            spec.loader = FrozenLoader(name, spec.origin)
        elif spec is not None and spec.loader is not None:
            execute = spec.loader.exec_module

            def execute_then_prepare(module: ModuleType) -> None:
                execute(module)
                prepare(module)

            spec.loader.exec_module = execute_then_prepare  # type: ignore[method-assign]
        return spec


def run_hidden_sitecustomize() -> None:
    here = os.path.dirname(os.path.abspath(__file__))
    others = [entry for entry in sys.path if os.path.abspath(entry) != here]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", others)
    if spec is not None and spec.loader is not None:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


sys.meta_path.insert(0, ImportHook())
run_hidden_sitecustomize()
