"""Builds the wheel with maturin, after putting the `wavetap` program among its scripts.

maturin packs either a program or an extension module, and the wheel needs both.
"""

import json
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import maturin

# maturin packs the folder of this name, if there is one.
DATA_FOLDER = Path("wavetap._native.data")

get_requires_for_build_wheel = maturin.get_requires_for_build_wheel
prepare_metadata_for_build_wheel = maturin.prepare_metadata_for_build_wheel


def build_wheel(
    wheel_directory: str,
    config_settings: dict[str, Any] | None = None,
    metadata_directory: str | None = None,
) -> str:
    with program_among_scripts():
        return str(maturin.build_wheel(wheel_directory, config_settings, metadata_directory))


@contextmanager
def program_among_scripts() -> Iterator[None]:
    scripts = DATA_FOLDER / "scripts"
    scripts.mkdir(parents=True, exist_ok=True)
    try:
        shutil.copy2(build_program(), scripts / "wavetap")
        yield
    finally:
        shutil.rmtree(DATA_FOLDER)


def build_program() -> Path:
    command = ["cargo", "build", "--release", "--locked", "--package", "wavetap"]
    command.append("--message-format=json-render-diagnostics")
    messages = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    programs = [json.loads(line).get("executable") for line in messages.splitlines()]
    return Path(next(program for program in programs if program))
