"""Times `template` or `render` on charts."""

from __future__ import annotations

import statistics
import sys
from pathlib import Path

from . import timing

FLAGS = {"template": ["--include-crds"], "render": []}


def run(charts: list[Path], helm: Path, waybill: Path, runs: int, verb: str) -> int:
    """Prints a row for each chart and a summary. Fails if waybill refuses a chart that Helm renders."""
    speeds: dict[Path, float] = {}
    savings: dict[Path, float] = {}
    failed = 0
    print(f"{'helm ms':>9} {'waybill ms':>10} {'faster':>7} {'helm MiB':>9} {'waybill MiB':>11} {'smaller':>7}  chart")
    for chart in charts:
        arguments = ["bench", str(chart.resolve()), "--namespace", "demo", "--kube-version", "1.34.3"]
        calls = [(program, [own, *arguments, *FLAGS[own]]) for program, own in ((helm, "template"), (waybill, verb))]
        try:
            theirs, ours = timing.compare(calls, runs)
        except timing.Failure as failure:
            failed += failure.program != helm
            verdict = "skipped, Helm refuses" if failure.program == helm else "error: waybill refuses"
            print(f"{verdict} {chart}: {failure}", file=sys.stderr)
            continue
        speeds[chart], savings[chart] = theirs.seconds / ours.seconds, theirs.peak_kib / ours.peak_kib
        print(
            f"{theirs.seconds * 1000:9.1f} {ours.seconds * 1000:10.2f} {speeds[chart]:6.1f}x "
            f"{theirs.peak_kib / 1024:9.1f} {ours.peak_kib / 1024:11.1f} {savings[chart]:6.1f}x  {chart}",
            flush=True,
        )
    print(f"\n{len(speeds)} of {len(charts)} charts timed; waybill failed on {failed}")
    for quality, ratios in (("faster", speeds), ("smaller", savings)):
        if ratios:
            worst = min(ratios, key=ratios.__getitem__)
            mean = statistics.geometric_mean(ratios.values())
            print(f"{mean:.1f}x {quality} (geometric mean), worst {ratios[worst]:.1f}x on {worst}")
    return 1 if failed or not speeds else 0
