"""Times a stack beside `helmfile sync` with Helm. Each program gets a new control plane."""

from __future__ import annotations

import json
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from . import control_plane, generated, timing
from .bench_cluster import COLUMNS, Bench, Result

STEPS = ("install", "unchanged")


def run(charts: Sequence[Path], sizes: Sequence[int], tools: dict[str, Path], delay: int) -> int:
    """Prints a table for the stack of all charts, and one for a generated stack of each size."""
    control_plane.exit_on_signals()
    with tempfile.TemporaryDirectory(prefix="waybill-bench-") as scratch:
        folder = Path(scratch).resolve()
        generated.write_chart(folder / "chart", 8)
        if charts:
            _compare(folder, [chart.resolve() for chart in charts], tools, delay)
        for size in sizes:
            _compare(folder, [folder / "chart"] * size, {"waybill": tools["waybill"]}, delay)
    return 0


def _compare(folder: Path, charts: Sequence[Path], tools: dict[str, Path], delay: int) -> None:
    file, lives = folder / "stack.yaml", {}
    for tool in [name for name in ("helmfile", "waybill") if name in tools]:
        key = "package" if tool == "waybill" else "chart"
        releases = [{"name": f"r{index}", "namespace": "bench", key: str(chart)} for index, chart in enumerate(charts)]
        if tool == "waybill":
            file.write_text(f"name: bench\nreleases: {json.dumps(releases)}")
            words = ["stack", "apply", str(file), "--prune"]
        else:
            file.write_text(f"releases: {json.dumps(releases)}")
            words = ["sync", f"--file={file}", "--skip-deps", f"--helm-binary={tools['helm']}"]
        try:
            with Bench.running(delay) as bench:
                lives[tool] = [bench.measure(tools[tool], words) for _ in STEPS]
        except timing.Failure as failure:
            sys.exit(f"error: {tool} failed: {failure}")
    print(f"\n{len(charts)} releases, {delay} ms away")
    print(" " * 9, *(f"{tool:>9} {COLUMNS}" for tool in lives))
    for step, results in zip(STEPS, zip(*lives.values())):
        print(f"{step:9}", *(f"{'':9} {result}" for result in results), _ratio(results), flush=True)


def _ratio(results: Sequence[Result]) -> str:
    return f"{results[0].cost.seconds / results[1].cost.seconds:6.1f}x" if len(results) > 1 else ""
