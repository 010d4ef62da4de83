"""The types of the extension module, which is built from `python/src`."""

from collections.abc import Sequence
from os import PathLike
from typing import final

__all__ = ["VIEWS", "Comparison", "Error", "Section", "Source", "TooLateError"]

VIEWS: list[str]

class Error(Exception): ...
class TooLateError(Error): ...

@final
class Source:
    def __new__(
        cls,
        paths: Sequence[str | PathLike[str]],
        kernel: str | None,
        dispatch_id: int | None,
        code: Sequence[str | PathLike[str]],
        source_map: Sequence[str],
        threads: int | None,
    ) -> Source: ...
    def render(self, view: str, format: str, top: int | None) -> tuple[str, str | None]: ...
    def export(
        self, output: str | PathLike[str], to: str | None, with_command: bool, with_paths: bool
    ) -> str | None: ...
    def save(self, output: str | PathLike[str]) -> str | None: ...

@final
class Comparison:
    def __new__(cls, before: Source, after: Source, fail_above: float | None) -> Comparison: ...
    def render(self, format: str, top: int | None) -> tuple[str, str | None]: ...
    def export(self, output: str | PathLike[str], with_command: bool, with_paths: bool) -> None: ...

@final
class Section:
    def __new__(cls, settings: Sequence[tuple[str, str]]) -> Section: ...
    def end(self, timeout: float) -> Source: ...
