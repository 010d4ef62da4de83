"""Has Triton's autotuner choose a tiling by HIP's events.

Prints the milliseconds of each configuration on a line, and then the configuration that was chosen.
Each configuration is launched twice, and the second launch is the one that is timed.
"""

import ctypes
from collections.abc import Callable

import numpy as np
import triton
from numpy.testing import assert_allclose

import kernels
from without_torch import HIP, DeviceArray, activate_driver, check

ORDER = 512
CONFIGS = [
    triton.Config({"TILE": tile}, num_warps=waves) for tile in (32, 64) for waves in (1, 2, 4)
]


def time_by_events(launch: Callable[[], None], quantiles: list[float]) -> list[float]:
    """Stands in for Triton's own benchmark, which reaches the same events through PyTorch."""
    start, end, milliseconds = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_float()
    for event in (start, end):
        check(HIP.hipEventCreate(ctypes.byref(event)))
    launch()
    check(HIP.hipEventRecord(start, None))
    launch()
    check(HIP.hipEventRecord(end, None))
    check(HIP.hipEventSynchronize(end))
    check(HIP.hipEventElapsedTime(ctypes.byref(milliseconds), start, end))
    print(milliseconds.value)
    return [milliseconds.value] * len(quantiles)


def main() -> None:
    a, b = np.random.default_rng(0).standard_normal((2, ORDER, ORDER)).astype(np.float16)
    expected = a.astype(np.float32) @ b.astype(np.float32)
    product = DeviceArray(np.zeros_like(expected))

    tuned = triton.autotune(CONFIGS, key=[], do_bench=time_by_events)(kernels.matmul)
    launch = tuned[lambda config: (ORDER // config["TILE"], ORDER // config["TILE"])]
    launch(DeviceArray(a), DeviceArray(b), product, ORDER, ORDER)
    assert_allclose(product.fetch(), expected, atol=1e-3)
    print(tuned.best_config)


if __name__ == "__main__":
    activate_driver()
    main()
