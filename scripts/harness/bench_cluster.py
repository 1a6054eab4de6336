"""Times the life of a release. Each program gets a new control plane for each chart and distance."""

from __future__ import annotations

import contextlib
import dataclasses
import json
import shutil
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, TextIO

from . import control_plane, generated, relay, timing
from .api import Api

# For each step: the value of the marker, and each program's words. Helm has no diff of its own.
STEPS = {
    "install": (1, {"helm": "install bench CHART", "waybill": "apply bench CHART --prune"}),
    "unchanged": (1, {"helm": "upgrade bench CHART", "waybill": "apply bench CHART --prune"}),
    "diff": (2, {"waybill": "diff bench CHART"}),
    "change": (2, {"helm": "upgrade bench CHART", "waybill": "apply bench CHART --prune"}),
    "status": (2, {"helm": "status bench", "waybill": "status bench"}),
    "uninstall": (2, {"helm": "uninstall bench", "waybill": "uninstall bench"}),
}
# Added to every chart, so that any chart has one object to change.
MARKER = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: bench-marker\ndata:\n  value: '{}'\n"
COLUMNS = f"{'seconds':>8} {'MiB':>5} {'requests':>8} {'writes':>6}"


class Result(NamedTuple):
    cost: timing.Cost
    requests: int
    writes: int

    def __str__(self) -> str:
        return f"{self.cost.seconds:8.3f} {self.cost.peak_kib / 1024:5.0f} {self.requests:8} {self.writes:6}"


@dataclasses.dataclass
class Bench:
    """A new control plane with the namespace `bench`."""

    folder: Path
    api: Api
    audit: TextIO

    @staticmethod
    @contextlib.contextmanager
    def running(delay: int) -> Iterator[Bench]:
        """`delay` is a round trip, in milliseconds."""
        with contextlib.ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="waybill-bench-"))).resolve()
            api = stack.enter_context(control_plane.running(folder))
            api.send("POST", "/api/v1/namespaces", {"metadata": {"name": "bench"}})
            host, _, near = api.server.rpartition(":")
            port = stack.enter_context(relay.delayed(int(near), delay / 1000)) if delay else near
            dataclasses.replace(api, server=f"{host}:{port}").write_kubeconfig(folder / "bench.kubeconfig")
            yield Bench(folder, api, stack.enter_context((folder / "audit.log").open()))

    def measure(self, program: Path, words: Sequence[str]) -> Result:
        _await_quiet(self.api)
        self.audit.seek(0, 2)
        cost = timing.measure(program, [*words, "--namespace=bench", f"--kubeconfig={self.folder}/bench.kubeconfig"])
        return Result(cost, *_count_requests(self.audit))


def run(charts: Sequence[Path | int], values: Sequence[str], tools: dict[str, Path], delays: Sequence[int]) -> int:
    """Prints a table for each chart and distance, and a summary. A number stands for a generated chart."""
    control_plane.exit_on_signals()
    ratios: dict[tuple[int, str], list[float]] = defaultdict(list)
    for delay, chart in ((delay, chart) for delay in delays for chart in charts):
        try:
            lives = {tool: dict(_life(tool, program, chart, values, delay)) for tool, program in tools.items()}
        except timing.Failure as failure:
            sys.exit(f"error: {failure.program.name} failed on {chart}: {failure}")
        print(f"\n{chart.name if isinstance(chart, Path) else f'{chart} objects'}, {delay} ms away")
        print(" " * 9, *(f"{tool:>9} {COLUMNS}" for tool in tools))
        for step in STEPS:
            row = [f"{'':9} {life.get(step, '')!s:{len(COLUMNS)}}" for life in lives.values()]
            if step in lives.get("helm", {}):
                ratios[delay, step].append(lives["helm"][step].cost.seconds / lives["waybill"][step].cost.seconds)
                row.append(f"{ratios[delay, step][-1]:6.1f}x")
            print(f"{step:9}", *row, flush=True)
    print()
    for (delay, step), found in ratios.items():
        mean = statistics.geometric_mean(found)
        print(f"{step} at {delay} ms: {mean:.1f}x faster (geometric mean), worst {min(found):.1f}x")
    return 0


def _life(
    tool: str, program: Path, source: Path | int, values: Sequence[str], delay: int
) -> Iterator[tuple[str, Result]]:
    with Bench.running(delay) as bench:
        chart = bench.folder / "chart"
        if isinstance(source, Path):
            shutil.copytree(source, chart)
        else:
            generated.write_chart(chart, source)
        (chart / "templates").mkdir(exist_ok=True)

        for step, (marker, commands) in STEPS.items():
            if tool not in commands:
                continue
            (chart / "templates" / "bench-marker.yaml").write_text(MARKER.format(marker))
            words = [str(chart) if word == "CHART" else word for word in commands[tool].split()]
            words += [f"--set={value}" for value in values if str(chart) in words]
            yield step, bench.measure(program, words)


def _await_quiet(api: Api) -> None:
    """The controllers share the machine, so their answer to one step must not be charged to the next."""

    def revision() -> int:
        return int(api.get("/api/v1/namespaces/default/configmaps?limit=1")["metadata"]["resourceVersion"])

    while True:
        before = revision()
        time.sleep(2)
        # Leases are renewed all the time.
        if revision() - before < 4:
            return


def _count_requests(audit: TextIO) -> tuple[int, int]:
    """All requests, and the real writes among them."""
    time.sleep(0.2)  # A request's last entry may come after its answer.
    events = (json.loads(line) for line in audit if line.startswith("{") and line.endswith("\n"))
    requests = {event["auditID"]: event for event in events if event["user"].get("username") == "admin"}.values()
    writes = [
        event
        for event in requests
        if event["verb"] not in ("get", "list", "watch")
        and "dryRun=All" not in event["requestURI"]
        and not event.get("requestObject", {}).get("dryRun")
    ]
    return len(requests), len(writes)
