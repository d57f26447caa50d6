"""Starts the two programs that a wheel brings along."""

import os
import signal
import sys
from pathlib import Path
from typing import NoReturn

from . import _core


def become(name: str) -> NoReturn:
    # Python ignores these, and the program would inherit that.
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored, signal.SIG_DFL)
    program = Path(_core.__file__).parent / "bin" / name
    os.execv(program, [str(program), *sys.argv[1:]])


def vktune() -> NoReturn:
    become("vktune")


def vkbench() -> NoReturn:
    become("vkbench")
