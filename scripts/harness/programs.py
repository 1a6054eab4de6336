"""Finds or installs the pinned Kubernetes programs."""

from __future__ import annotations

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from . import registry

PACKAGES = (
    "kubernetes-server=1.34.3",
    "kubernetes-client=1.34.3",
    "etcd=3.4.16",
    "kubernetes-helm=4.2.0",
    "kustomize=5.8.1",
    "helmfile=1.5.2",
    "go-sops=3.13.1",
    "age=1.3.1",
)
CONTROL_PLANE = ("etcd", "kube-apiserver", "kube-controller-manager")
PROGRAMS = (*CONTROL_PLANE, "kubectl", "helm", "kustomize", "helmfile", "sops", "age-keygen")
# A range, because the newest release needs a newer Python than these scripts do.
RATTLER = "py-rattler>=0.15,<0.31"


def locate() -> dict[str, Path]:
    """Each program's path: in KUBEBUILDER_ASSETS if it is there, else in the pinned install."""
    assets = os.environ.get("KUBEBUILDER_ASSETS")
    if assets and not Path(assets).is_dir():
        sys.exit(f"error: KUBEBUILDER_ASSETS names {assets}, which is not a folder")
    given = {name: Path(assets, name).resolve() for name in PROGRAMS if assets and Path(assets, name).is_file()}
    found = {name: given.get(name) or install(PACKAGES) / name for name in PROGRAMS}
    return {**found, registry.PROGRAM: registry.locate(_cache())}


def _cache() -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "waybill-test").resolve()
    cache.mkdir(parents=True, exist_ok=True)
    return cache


def install(packages: Sequence[str]) -> Path:
    """Installs conda-forge packages into the user's cache, once, and returns their bin folder."""
    cache = _cache()
    prefix = cache / hashlib.sha256(" ".join(packages).encode()).hexdigest()[:12]
    complete = prefix / "complete"
    with (cache / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not complete.exists():
            print(f"Installing {' '.join(packages)} into {prefix}", file=sys.stderr)
            shutil.rmtree(prefix, ignore_errors=True)
            installer = _with_micromamba if shutil.which("micromamba") else _with_rattler
            installer(prefix, packages)
            complete.touch()
    return prefix / "bin"


def _with_micromamba(prefix: Path, packages: Sequence[str]) -> None:
    _run("micromamba", "create", "-qy", "--prefix", prefix, "--override-channels", "-c", "conda-forge", *packages)


def _with_rattler(prefix: Path, packages: Sequence[str]) -> None:
    with tempfile.TemporaryDirectory() as venv:
        python = Path(venv, "bin", "python")
        _run(sys.executable, "-m", "venv", venv)
        _run(python, "-m", "pip", "install", "--quiet", "--only-binary=:all:", RATTLER)
        _run(python, "-I", Path(__file__).with_name("rattler_install.py"), prefix, *packages)


def _run(*command: str | Path) -> None:
    if subprocess.run(command, stdout=sys.stderr, check=False).returncode != 0:
        sys.exit(
            f"error: this failed: {' '.join(map(str, command))}\n"
            f"help: or set KUBEBUILDER_ASSETS to a folder that holds {', '.join(PROGRAMS)}"
        )
