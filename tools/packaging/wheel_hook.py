"""The Hatchling build hook that runs `make install` and puts the installed files into the wheel.

pip unpacks those files under the environment's prefix. The `memshim` command then finds them at the
same relative paths as after `make install`.
"""

import os
import platform
import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# The Debian packages whose code is linked or compiled in. The wheel includes their licences.
BUNDLED = (
    "libjansson-dev",
    "libzstd-dev",
    "liblz4-dev",
    "uthash-dev",
    "libbsd-dev",
    "libxxhash-dev",
)


def is_elf(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


def platform_tag(binaries: list[Path]) -> str:
    """Returns the manylinux tag for the newest glibc symbol version that the binaries need."""
    versions = subprocess.check_output(["readelf", "--version-info", *binaries], text=True)
    newest = max(int(minor) for minor in re.findall(r"GLIBC_2\.(\d+)", versions))
    return f"manylinux_2_{newest}_{platform.machine()}"


# The number of BuildHookInterface's type parameters differs between versions of Hatchling.
class WheelHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="memshim-wheel-"))
        root = self.folder / "root"
        # Drop the variables of pip's build isolation and of any outer make. The isolation would
        # otherwise also apply to the Python environment in which make installs CUDA's headers.
        leaks = ("PYTHON", "PIP_BUILD", "MAKE", "MFLAGS")
        environment = {k: v for k, v in os.environ.items() if not k.startswith(leaks)}
        settings = [f"BUILD={self.folder}/build", f"DESTDIR={root}", "PREFIX=", "STATIC=1"]
        subprocess.run(["make", "install", *settings], cwd=self.root, env=environment, check=True)

        shutil.rmtree(root / "lib/memshim/python")
        # A wheel cannot hold a symbolic link, so a linker script replaces this one. The file is
        # needed only to link programs against simgpu.
        driver_link = root / "lib/memshim/simgpu/libcuda.so"
        driver_link.unlink()
        driver_link.write_text("INPUT(libcuda.so.1)\n")
        for package in BUNDLED:
            notice = Path("/usr/share/doc", package, "copyright")
            if notice.exists():
                shutil.copy(
                    notice, root / f"share/memshim/{package.removesuffix('-dev')}.copyright"
                )
        files = [path for path in root.rglob("*") if path.is_file()]
        binaries = [path for path in files if is_elf(path)]
        subprocess.run(["strip", "--strip-debug", *binaries], check=True)

        command = root / "bin/memshim"
        build_data["shared_scripts"] = {str(command): "memshim"}
        build_data["shared_data"] = {
            str(path): str(path.relative_to(root)) for path in files if path != command
        }
        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-{platform_tag(binaries)}"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        shutil.rmtree(self.folder)
