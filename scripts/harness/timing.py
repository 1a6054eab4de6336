"""Measures programs as whole, cold processes."""

from __future__ import annotations

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple


class Cost(NamedTuple):
    seconds: float
    peak_kib: int


class Failure(Exception):
    """A program did not succeed, so its time means nothing."""

    def __init__(self, program: Path, reason: str) -> None:
        super().__init__(reason)
        self.program = program


def compare(calls: Sequence[tuple[Path, Sequence[str]]], runs: int) -> list[Cost]:
    """Each program's median time and its peak memory. They take turns, so that other load hits all alike."""
    peaks = [measure(*call).peak_kib for call in calls]
    rounds = [[_run(*call) for call in calls] for _ in range(runs)]
    return [Cost(statistics.median(times), peak) for times, peak in zip(zip(*rounds), peaks)]


def measure(program: Path, arguments: Sequence[str]) -> Cost:
    """The time and the peak memory of one run. GNU time adds about a millisecond."""
    # A child's peak starts at its parent's size, so the parent must be smaller than Python.
    gnu_time = shutil.which("gtime") or shutil.which("time") or sys.exit("error: measuring memory needs GNU time")
    with tempfile.NamedTemporaryFile() as report:
        seconds = _run(program, arguments, wrapper=[gnu_time, "-f", "%M", "-o", report.name])
        return Cost(seconds, int(report.read()))


def _run(program: Path, arguments: Sequence[str], wrapper: Sequence[str] = ()) -> float:
    """Seconds from start to exit, with an empty cache folder and none of the user's clusters."""
    with tempfile.TemporaryDirectory() as cache:
        environment = {**os.environ, "KUBECONFIG": os.devnull, "XDG_CACHE_HOME": cache}
        command = [*wrapper, str(program), *arguments]
        started = time.perf_counter()
        result = subprocess.run(command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        seconds = time.perf_counter() - started
    if result.returncode != 0:
        lines = result.stderr.decode(errors="replace").splitlines()
        # helmfile puts the cause under headings.
        errors = (line.strip() for line in lines if line.strip().lower().startswith("error") and line != "ERROR:")
        complaint = next(errors, "".join(lines[:1]))
        raise Failure(program, complaint or f"exit status {result.returncode}")
    return seconds
