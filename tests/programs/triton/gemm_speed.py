"""Times a Triton GEMM in half precision beside NumPy's sgemm, for `cargo xtask bench-wave`.

The arguments are the order of the matrices and the number of rounds. The line of output has the
form of those of `elementwise_speed.hip`. OpenBLAS must have been told to use one thread.
"""

import sys
import time

import numpy as np
from numpy.testing import assert_allclose

import kernels
from without_torch import HIP, DeviceArray, activate_driver, check

TILE = 64


def other_threads() -> float:
    """The CPU time of the simulator and the recorder."""
    return time.process_time() - time.thread_time()


def main(order: int, rounds: int) -> None:
    random = np.random.default_rng(0)
    a, b = random.standard_normal((2, order, order)).astype(np.float16)
    a_singles, b_singles = a.astype(np.float32), b.astype(np.float32)
    expected = np.zeros((order, order), np.float32)
    a_device, b_device, product = DeviceArray(a), DeviceArray(b), DeviceArray(expected)
    grid = (order // TILE, order // TILE)

    host_times, launch_times, simulator_times = [], [], []
    for _ in range(rounds):
        began = time.thread_time()
        np.matmul(a_singles, b_singles, out=expected)
        host_times.append(time.thread_time() - began)

        began, used = time.monotonic(), other_threads()
        kernels.matmul[grid](a_device, b_device, product, order, order, TILE=TILE)
        check(HIP.hipDeviceSynchronize())
        launch_times.append(time.monotonic() - began)
        simulator_times.append(other_threads() - used)

    assert_allclose(product.fetch(), expected, atol=1e-3)
    print("gemm", min(host_times), min(launch_times), min(simulator_times))


if __name__ == "__main__":
    activate_driver()
    main(int(sys.argv[1]), int(sys.argv[2]))
