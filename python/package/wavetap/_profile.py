"""Records the launches inside a `with` block."""

from collections.abc import Iterable
from typing import Literal, TypeAlias

from wavetap import _native
from wavetap._results import Result

Numbers: TypeAlias = int | str | Iterable[int]
"""One number, several, or text such as "1,4-6"."""


class Profile(Result):
    """Records while its `with` block runs. Afterwards it is the result of that block alone."""

    def __init__(self, settings: list[tuple[str, str]], timeout: float) -> None:
        super().__init__(None)
        self._settings = settings
        self._timeout = timeout

    def __enter__(self) -> "Profile":  # noqa: PYI034 (`Self` needs Python 3.11)
        self._section = _native.Section(self._settings)
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        # A block that failed or was interrupted does not wait for its kernels.
        self._recorded = self._section.end(self._timeout if error_type is None else 0)


def profile(
    *,
    kernel: str | None = None,
    exclude_kernel: str | None = None,
    dispatch: Numbers | None = None,
    trace: bool = False,
    times: bool = False,
    hottest: int | None = None,
    samples: Literal["host-trap", "stochastic"] | bool = False,
    sample_interval: int | str | None = None,
    counters: str | Iterable[str] | None = None,
    gpu: Numbers | None = None,
    buffer_size: int | str | None = None,
    target_cu: int | None = None,
    se_mask: int | None = None,
    simd_mask: int | None = None,
    waves_only: bool = False,
    timeout: float = 600,
) -> Profile:
    """Records the kernels that are launched inside a `with` block.

    The keywords are the options of `wavetap record`, so the default is to trace the first dispatch
    of each kernel. The block's end waits up to `timeout` seconds for the selected dispatches.
    """
    given = {name: value for name, value in locals().items() if name != "timeout"}
    settings = [
        (name, _as_text(value))
        for name, value in given.items()
        if value is not None and value is not False
    ]
    return Profile(settings, timeout)


def _as_text(value: object) -> str:
    """The value as it would be typed after its option."""
    if value is True:
        return ""
    if isinstance(value, Iterable) and not isinstance(value, str):
        return ",".join(str(item) for item in value)
    return str(value)
