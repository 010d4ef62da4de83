"""Shows which AMD GPU kernel costs the time, what limits it, and what to change.

    import wavetap

    with wavetap.profile(kernel="matmul") as result:
        launch_my_kernels()
    print(result)

To record, import this package before anything uses the GPU. To use the simulated GPU, start Python
as `wavetap run --sim -- python`. Reading and comparing files needs neither.
"""

import sysconfig
from importlib import metadata
from pathlib import Path

from wavetap._native import VIEWS, Error, TooLateError
from wavetap._profile import Profile, profile
from wavetap._results import Diff, IncompleteWarning, Result, diff, export, read

__all__ = [
    "PROGRAM",
    "VIEWS",
    "Diff",
    "Error",
    "IncompleteWarning",
    "Profile",
    "Result",
    "TooLateError",
    "diff",
    "export",
    "profile",
    "read",
]

__version__ = metadata.version("wavetap")

PROGRAM = Path(sysconfig.get_path("scripts"), "wavetap")
"""The `wavetap` program that came with this package."""
