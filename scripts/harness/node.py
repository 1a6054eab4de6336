"""A stand-in for the node and the cloud. It runs no container, and only reports statuses.

Pods become ready, or succeed if they run once. An image with "crash" in its name fails, and one with
"stuck" is never pulled. Claims are bound, and load balancers get an address.
"""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable
from datetime import datetime, timezone
from http.client import HTTPException

from .api import Api, Json


def start(api: Api, stopped: threading.Event) -> None:
    """Reports statuses in the background until `stopped` is set."""
    outcomes: dict[str, Callable[[Json], Json | None]] = {
        "pods": _pod,
        "persistentvolumeclaims": lambda claim: _claim(api, claim),
        "services": _service,
    }
    for resource, outcome in outcomes.items():
        threading.Thread(target=_report, args=(api, resource, outcome, stopped), daemon=True).start()


def _report(api: Api, resource: str, outcome: Callable[[Json], Json | None], stopped: threading.Event) -> None:
    # A new watch replays every object, so nothing is missed after a failed request.
    while not stopped.wait(0.1):
        with contextlib.suppress(OSError, HTTPException, ValueError):
            for item in api.watch(f"/api/v1/{resource}"):
                if status := outcome(item):
                    path = "/api/v1/namespaces/{namespace}/{0}/{name}/status".format(resource, **item["metadata"])
                    api.send("PATCH", path, {"status": status})


def _container(container: Json, *, restarts: bool) -> Json:
    image = container["image"]
    state: Json
    if "stuck" in image:
        state = {"waiting": {"reason": "ImagePullBackOff"}}
    elif restarts:
        state = {"waiting": {"reason": "CrashLoopBackOff"}} if "crash" in image else {"running": {}}
    else:
        code, reason = (1, "Error") if "crash" in image else (0, "Completed")
        state = {"terminated": {"exitCode": code, "reason": reason}}
    ready = "running" in state
    return {"name": container["name"], "image": image, "imageID": "", "restartCount": 0, "ready": ready, "state": state}


def _pod(pod: Json) -> Json | None:
    if pod["status"].get("phase") != "Pending" or "containerStatuses" in pod["status"]:
        return None
    restarts = pod["spec"]["restartPolicy"] == "Always"
    containers = [_container(container, restarts=restarts) for container in pod["spec"]["containers"]]
    if any("stuck" in container["image"] for container in containers):
        phase = "Pending"
    elif restarts:
        phase = "Running"
    else:
        phase = "Failed" if any(c["state"]["terminated"]["exitCode"] for c in containers) else "Succeeded"
    ready = {
        "type": "Ready",
        "status": "True" if all(container["ready"] for container in containers) else "False",
        "lastTransitionTime": datetime.now(timezone.utc).isoformat(timespec="seconds"),
    }
    return {"phase": phase, "conditions": [ready], "containerStatuses": containers}


def _claim(api: Api, claim: Json) -> Json | None:
    if claim["status"].get("phase") == "Bound":
        return None
    classes = api.get("/apis/storage.k8s.io/v1/storageclasses")["items"]
    late = [it["metadata"]["name"] for it in classes if it["volumeBindingMode"] == "WaitForFirstConsumer"]
    return None if claim["spec"].get("storageClassName") in late else {"phase": "Bound"}


def _service(service: Json) -> Json | None:
    if service["spec"]["type"] != "LoadBalancer" or service["status"]["loadBalancer"].get("ingress"):
        return None
    return {"loadBalancer": {"ingress": [{"ip": "127.0.0.1"}]}}
