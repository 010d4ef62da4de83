"""Recording from Python, on the real runtime over the simulated GPU.

Each test starts a Python of its own. ROCM_PATH names ROCm, and WAVETAP_DRIVER the simulated driver.
"""

import json
import os
import subprocess
import sys
import tempfile
import textwrap
import unittest
from typing import Any

import wavetap

# HIP's own fill kernel needs no compiler.
HIP = """
import ctypes, json, os
hip = ctypes.CDLL(os.environ["ROCM_PATH"] + "/lib/libamdhip64.so")
def fill(times=1):
    buffer, size = ctypes.c_void_p(), ctypes.c_size_t(1 << 20)
    assert hip.hipMalloc(ctypes.byref(buffer), size) == 0
    for _ in range(times):
        assert hip.hipMemsetAsync(buffer, 1, size, None) == 0
"""
UNDER_LAUNCHER = [str(wavetap.PROGRAM), "run", "--sim", "--"]


def with_driver_alone() -> list[str]:
    """As on a machine with a GPU, nothing loads wavetap before the script does."""
    driver = os.environ["WAVETAP_DRIVER"]
    return ["env", f"LD_PRELOAD={driver}", f"HSA_TOOLS_LIB={driver}"]


class Recording(unittest.TestCase):
    def run_script(self, prefix: list[str], script: str) -> Any:  # noqa: ANN401
        """Gives the JSON that the script prints. It must leave no file."""
        with tempfile.TemporaryDirectory() as folder:
            command = [*prefix, sys.executable, "-c", HIP + textwrap.dedent(script)]
            ended = subprocess.run(
                command, cwd=folder, capture_output=True, text=True, timeout=300, check=False
            )
            self.assertEqual(ended.returncode, 0, ended.stderr)
            self.assertEqual(os.listdir(folder), [])
        return json.loads(ended.stdout)

    def test_each_block_has_its_own_dispatches_and_no_others(self) -> None:
        script = """
            import wavetap
            with wavetap.profile(kernel="rocclr_fill") as first:
                fill(2)
            fill()
            with wavetap.profile(kernel="rocclr_fill", dispatch=[2, 3]) as second:
                fill(3)
            with wavetap.profile(kernel="rocclr_fill", counters=["SQ_WAVES"]) as counted:
                fill(2)
            with wavetap.profile(times=True) as timed:
                fill(4)
            print(json.dumps([first.view(), second.view(), counted.view("counters"),
                              timed.view("kernels")]))
        """
        for prefix in (UNDER_LAUNCHER, with_driver_alone()):
            with self.subTest(prefix[0]):
                first, second, counted, timed = views = self.run_script(prefix, script)
                self.assertEqual([view["status"] for view in views], ["complete"] * 4)
                self.assertEqual([trace["dispatch"] for trace in first["traces"]], [1])
                self.assertEqual([trace["dispatch"] for trace in second["traces"]], [5, 6])
                self.assertEqual([entry["dispatch"] for entry in counted["counters"]], [7, 8])
                self.assertEqual([kernel["dispatches"] for kernel in timed["kernels"]], [4])

    def test_a_block_that_selects_nothing_says_why_and_spoils_no_later_one(self) -> None:
        script = """
            import wavetap
            with wavetap.profile(kernel="absent") as nothing:
                fill()
            with wavetap.profile(kernel="rocclr_fill") as later:
                fill()
            print(json.dumps([nothing.view(), later.view()]))
        """
        nothing, later = self.run_script(UNDER_LAUNCHER, script)
        self.assertEqual([nothing["status"], later["status"]], ["empty", "complete"])
        self.assertIn("absent", nothing["reason"])

    def test_an_import_after_the_first_launch_says_what_to_do(self) -> None:
        script = """
            fill()
            import wavetap
            try:
                wavetap.profile().__enter__()
            except wavetap.TooLateError as error:
                print(json.dumps(str(error)))
        """
        self.assertIn("put `import wavetap` first", self.run_script(with_driver_alone(), script))

    @unittest.skipIf(os.path.exists("/dev/kfd"), "this machine has a GPU")
    def test_without_a_gpu_the_error_names_the_simulator(self) -> None:
        with self.assertRaisesRegex(wavetap.Error, "wavetap run --sim -- python"):
            wavetap.profile().__enter__()
