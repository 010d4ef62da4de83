"""Picks the best tiling of a Triton matmul, and prints why it is the best.

    python best_tiling.py [SIZE]

It needs ROCm, Triton and NumPy. Where there is no GPU, it runs on wavetap's simulated one.
"""

import os
import sys
from typing import NamedTuple

import numpy as np
import triton
import triton.language as tl

import wavetap  # before the first call of HIP, so that the runtime finds it
from without_torch import DeviceArray, activate_driver


class Tiling(NamedTuple):
    rows: int
    columns: int
    depth: int

    def __str__(self) -> str:
        return f"{self.rows}x{self.columns}x{self.depth}"


TILINGS = [Tiling(16, 16, 16), Tiling(32, 32, 32), Tiling(64, 64, 32), Tiling(64, 64, 64)]


@triton.jit
def matmul(
    a: tl.tensor,
    b: tl.tensor,
    out: tl.tensor,
    size: tl.tensor,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
    DEPTH: tl.constexpr,
) -> None:
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    columns = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)
    total = tl.zeros((ROWS, COLUMNS), tl.float32)
    for start in range(0, size, DEPTH):
        steps = start + tl.arange(0, DEPTH)
        a_tile = tl.load(a + rows[:, None] * size + steps[None, :])
        b_tile = tl.load(b + steps[:, None] * size + columns[None, :])
        total = tl.dot(a_tile, b_tile, total)
    tl.store(out + rows[:, None] * size + columns[None, :], total)


def profile_tiling(tiling: Tiling, size: int) -> wavetap.Result:
    """Traces one launch, and checks its product."""
    a, b = np.random.default_rng(0).standard_normal((2, size, size)).astype(np.float16)
    inputs = DeviceArray(a), DeviceArray(b)
    out = DeviceArray(np.zeros((size, size), np.float32))
    grid = (size // tiling.rows, size // tiling.columns)

    with wavetap.profile(kernel="matmul") as result:
        matmul[grid](*inputs, out, size, *tiling)

    np.testing.assert_allclose(out.fetch(), a.astype(np.float64) @ b.astype(np.float64), atol=1e-2)
    return result


def main(size: int) -> None:
    activate_driver()
    results = {tiling: profile_tiling(tiling, size) for tiling in TILINGS}
    summaries = {tiling: result.view("summary") for tiling, result in results.items()}
    kernels = {tiling: summary["kernels"][0] for tiling, summary in summaries.items()}
    ranked = sorted(TILINGS, key=lambda tiling: kernels[tiling]["duration_cycles"])
    best, worst = ranked[0], ranked[-1]

    label = "simulated cycles" if summaries[best]["simulated"] else "cycles"
    print(f"{'tiling':10} {label:>16}  matrix unit  largest cost")
    for tiling in ranked:
        kernel = kernels[tiling]
        cost = kernel["costs"][0]
        print(
            f"{tiling!s:10} {kernel['duration_cycles']:16,.0f}  {kernel['units']['matrix']:11.0%}"
            f"  {cost['name']}, {cost['share']:.0%}"
        )
    print(f"\nThe best tiling is {best}. {kernels[best]['verdict']}")
    print(f"\nWhat it gains over {worst}:\n")
    print(wavetap.diff(results[worst], results[best]).text(top=3))


if __name__ == "__main__":
    # The simulated GPU stands in for /dev/kfd, and must be there when Python starts.
    if not os.path.exists("/dev/kfd") and "WAVETAP_SIM_TARGET" not in os.environ:
        os.execv(wavetap.PROGRAM, ["wavetap", "run", "--sim", "--", sys.executable, *sys.argv])
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 256)
