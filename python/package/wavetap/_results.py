"""Recordings, their views, and the comparison of two."""

import html
import json
import warnings
from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any, TypeAlias

from wavetap import _native

Path: TypeAlias = str | PathLike[str]


class IncompleteWarning(UserWarning):
    """A result is truncated, empty or invalid. The message has the reason and the remedy."""


class Result:
    """One or more recordings. It prints as its summary, and shows so in a notebook."""

    def __init__(self, source: _native.Source | None) -> None:
        self._recorded = source

    def view(self, name: str = "summary", *, top: int | None = None) -> dict[str, Any]:
        """The JSON that `wavetap report` gives for this view, as plain dicts and lists."""
        text, shortfall = self._source.render(name, "json", top)
        _warn(shortfall)
        document: dict[str, Any] = json.loads(text)
        return document

    def text(self, name: str = "summary", *, top: int | None = None) -> str:
        """The view as `wavetap report` prints it."""
        text, shortfall = self._source.render(name, "text", top)
        _warn(shortfall)
        return text

    def csv(self, name: str) -> str:
        """The view as CSV, for `pandas.read_csv(io.StringIO(...))`."""
        text, shortfall = self._source.render(name, "csv", None)
        _warn(shortfall)
        return text

    def export(
        self,
        output: Path,
        *,
        to: str | None = None,
        with_command: bool = False,
        with_paths: bool = False,
    ) -> None:
        """Writes another tool's format, as `wavetap export` does."""
        _warn(self._source.export(output, to, with_command, with_paths))

    def save(self, output: Path) -> None:
        """Writes one capture file, which `read` and the command line open."""
        _warn(self._source.save(output))

    @property
    def _source(self) -> _native.Source:
        if self._recorded is None:
            raise _native.Error("a profile has no results before its `with` block has ended")
        return self._recorded

    def __repr__(self) -> str:
        if self._recorded is None:
            return "<a profile whose `with` block has not ended>"
        return self.text()

    def _repr_html_(self) -> str:
        return _preformatted(repr(self))


class Diff(dict[str, Any]):
    """The JSON that `wavetap diff` gives. It prints as that command's text."""

    def __init__(self, comparison: _native.Comparison) -> None:
        text, self._shortfall = comparison.render("json", None)
        super().__init__(json.loads(text))
        self._comparison = comparison

    def text(self, *, top: int | None = None) -> str:
        """The comparison as `wavetap diff` prints it."""
        return self._comparison.render("text", top)[0]

    def export(self, output: Path, *, with_command: bool = False, with_paths: bool = False) -> None:
        """Writes the HTML page that has the two builds side by side."""
        self._comparison.export(output, with_command, with_paths)

    def __repr__(self) -> str:
        return self.text()

    def __reduce__(self) -> tuple[type[dict[str, Any]], tuple[dict[str, Any]]]:
        """A copy or a pickle is the plain dict."""
        return dict, (dict(self),)

    def _repr_html_(self) -> str:
        return _preformatted(repr(self))


def read(
    *paths: Path,
    kernel: str | None = None,
    dispatch_id: int | None = None,
    code: Sequence[Path] = (),
    source_map: Mapping[str, str] | None = None,
    threads: int | None = None,
) -> Result:
    """Opens captures, or any other input of `wavetap report`. The keywords are its options."""
    moves = [f"{old}={new}" for old, new in (source_map or {}).items()]
    return Result(_native.Source(paths, kernel, dispatch_id, code, moves, threads))


def diff(before: Result | Path, after: Result | Path, *, fail_above: float | None = None) -> Diff:
    """Compares two recordings. `regression` is true if a kernel slowed by `fail_above` percent."""
    sources = _as_result(before)._source, _as_result(after)._source
    compared = Diff(_native.Comparison(*sources, fail_above))
    _warn(compared._shortfall)
    return compared


def export(
    source: Result | Path,
    output: Path,
    *,
    to: str | None = None,
    with_command: bool = False,
    with_paths: bool = False,
) -> None:
    """Writes `source` in another tool's format: `to`, or the one that `output`'s ending names."""
    _warn(_as_result(source)._source.export(output, to, with_command, with_paths))


def _as_result(source: Result | Path) -> Result:
    return source if isinstance(source, Result) else read(source)


def _warn(shortfall: str | None) -> None:
    if shortfall is not None:
        warnings.warn(shortfall, IncompleteWarning, stacklevel=3)


def _preformatted(text: str) -> str:
    return f"<pre>{html.escape(text)}</pre>"
