"""Times `review` on a repository's last commits, beside Helm's render of both sides."""

from __future__ import annotations

import json
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

KUBE = ["--kube-version", "1.34.3"]
ENVIRONMENT = {**os.environ, "KUBECONFIG": os.devnull}


def run(repository: Path, root: Path, commits: int, tools: dict[str, Path]) -> int:
    """`root` is a file with an Application, whose charts are in the repository."""
    ratios = []
    with tempfile.TemporaryDirectory(prefix="waybill-bench-") as scratch:
        clone = Path(scratch) / "clone"
        _output("git", "clone", "--shared", repository, clone)
        origin = _output("git", "-C", repository, "remote", "get-url", "origin").strip()
        _output("git", "-C", clone, "remote", "set-url", "origin", origin)
        before = None
        for commit in _output(
            "git", "-C", clone, "rev-list", "--first-parent", "--reverse", f"-{commits + 1}", "HEAD"
        ).split():
            _output("git", "-C", clone, "checkout", "--detach", commit)
            helm = _time_helm(clone, root, tools)
            if before is not None:
                review = [tools["waybill"], "review", root, "--base", "HEAD^", "--offline", *KUBE]
                own = statistics.median(_time([review], clone) for _ in range(3))
                ratios.append((before + helm) / own)
                print(
                    f"{commit:.10} {(before + helm) * 1000:7.0f} ms {own * 1000:6.1f} ms {ratios[-1]:6.1f}x", flush=True
                )
            before = helm
    print(f"\nmedian {statistics.median(ratios):.1f}x faster, worst {min(ratios):.1f}x")
    return 0


def _time_helm(clone: Path, root: Path, tools: dict[str, Path]) -> float:
    """Helm at its best: on all cores, with dependencies built and every command known beforehand."""
    with tempfile.TemporaryDirectory(prefix="waybill-bench-") as scratch:
        built = shutil.copytree(clone, Path(scratch) / "built", ignore=shutil.ignore_patterns(".git"))
        commands: list[list[Path | str]] = []
        pending, seen, charts = _applications(root.read_text(), tools), set(), set()
        while pending:
            application = pending.pop()
            name, path = application["metadata"]["name"], application["spec"].get("source", {}).get("path")
            if name in seen or not path or not (built / path / "Chart.yaml").is_file():
                continue
            seen.add(name)
            if path not in charts and "file://" in (built / path / "Chart.yaml").read_text():
                charts.add(path)
                _try([tools["helm"], "dependency", "build", "--skip-refresh", built / path])
            command = [tools["helm"], *_arguments(application, built / path, Path(scratch) / f"{name}.yaml")]
            if (printed := _try(command)) is not None:
                commands.append(command)
                pending += _applications(printed, tools)
        return _time(commands, built)


def _arguments(application: dict[str, Any], chart: Path, inline: Path) -> list[Path | str]:
    spec = application["spec"]
    options = spec["source"].get("helm") or {}
    inline.write_text(json.dumps(options["valuesObject"]) if "valuesObject" in options else options.get("values", ""))
    files = [*(chart / file for file in options.get("valueFiles") or []), inline]
    words = [f"--values={file}" for file in files if file.exists()]
    words += [f"--set={entry['name']}={entry.get('value', '')}" for entry in options.get("parameters") or []]
    name, namespace = (
        options.get("releaseName") or application["metadata"]["name"],
        spec["destination"].get("namespace"),
    )
    return ["template", name, chart, f"--namespace={namespace or 'default'}", "--include-crds", *KUBE, *words]


def _applications(manifests: str, tools: dict[str, Path]) -> list[dict[str, Any]]:
    """kubectl turns the YAML into JSON."""
    wanted = "\n---\n".join(text for text in manifests.split("\n---\n") if "\nkind: Application\n" in f"\n{text}\n")
    words = ["annotate", "--local", "--filename=-", "unused-", "--output=jsonpath={@}{'\\n'}"]
    lines = _output(tools["kubectl"], *words, given=wanted).splitlines() if wanted else []
    return [json.loads(line) for line in lines]


def _time(commands: list[Any], folder: Path) -> float:
    def run_one(command: list[Path | str]) -> None:
        result = subprocess.run(command, cwd=folder, env=ENVIRONMENT, capture_output=True)
        # A review that finds errors exits 1 too, but it prints them.
        if result.returncode != 0 and not result.stdout:
            raise SystemExit(f"error: {command[0]} failed: {result.stderr.decode(errors='replace')}")

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        started = time.perf_counter()
        list(pool.map(run_one, commands))
        return time.perf_counter() - started


def _try(command: list[Path | str]) -> str | None:
    result = subprocess.run(command, env=ENVIRONMENT, capture_output=True, text=True)
    return result.stdout if result.returncode == 0 else None


def _output(*command: Path | str, given: str = "") -> str:
    return subprocess.run(command, input=given, env=ENVIRONMENT, capture_output=True, text=True, check=True).stdout
