"""The little that Triton needs from PyTorch: arrays on the GPU, and a current device and stream."""

import ctypes
import os
import platform
from pathlib import Path
from typing import Any

import numpy as np
import triton
from numpy.typing import NDArray
from triton.backends.amd.driver import HIPDriver, HIPLauncher, HIPUtils

HostArray = NDArray[np.floating[Any]]


def load_hip() -> ctypes.CDLL:
    """Loads HIP, and tells Triton its path. Triton would look for the copy inside PyTorch."""
    rocm = Path(os.environ.get("ROCM_PATH", "/opt/rocm"))
    for folder in (rocm / "lib", Path("/usr/lib", f"{platform.machine()}-linux-gnu")):
        if (folder / "libamdhip64.so").exists():
            os.environ.setdefault("TRITON_LIBHIP_PATH", str(folder / "libamdhip64.so"))
    if "TRITON_LIBHIP_PATH" not in os.environ:
        raise SystemExit("HIP was not found; install ROCm, or set ROCM_PATH")
    return ctypes.CDLL(os.environ["TRITON_LIBHIP_PATH"])


HIP = load_hip()
HOST_TO_DEVICE = 1
DEVICE_TO_HOST = 2


def check(status: int) -> None:
    if status != 0:
        raise RuntimeError(f"HIP returned error {status}")


class DeviceArray:
    """A copy of an array on the GPU. Triton takes any object with `dtype` and `data_ptr`."""

    def __init__(self, array: HostArray) -> None:
        self.dtype = str(array.dtype)
        self._host = array.copy()
        self._bytes = ctypes.c_size_t(array.nbytes)
        self._device = ctypes.c_void_p()
        check(HIP.hipMalloc(ctypes.byref(self._device), self._bytes))
        check(HIP.hipMemcpy(self._device, self._host.ctypes, self._bytes, HOST_TO_DEVICE))

    def data_ptr(self) -> int | None:
        return self._device.value

    def ptr_range(self) -> int:
        """The size in bytes. Triton uses buffer instructions for an array that is small enough."""
        return self._bytes.value

    def fetch(self) -> HostArray:
        check(HIP.hipMemcpy(self._host.ctypes, self._device, self._bytes, DEVICE_TO_HOST))
        return self._host


class Driver(HIPDriver):
    """Triton's own driver and launcher, on the first GPU's default stream."""

    def __init__(self) -> None:
        # The base class's constructor is not called, because it imports PyTorch.
        self.utils = HIPUtils()
        self.launcher_cls = HIPLauncher

    def get_current_device(self) -> int:
        return 0

    def get_current_stream(self, _device: int) -> int:
        return 0


def activate_driver() -> None:
    triton.runtime.driver.set_active(Driver())
