"""`screening serve`: a code server, Dagster's daemon and its web server, which live and die together."""

import ipaddress
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml
from filelock import FileLock, Timeout

from screening_assets import atomic
from screening_assets.assays.registry import open_study
from screening_assets.defs.automation import definitions
from screening_assets.defs.history import open_instance, recover
from screening_assets.defs.mirror import mirror
from screening_assets.defs.resources import STUDY_VARIABLE
from screening_assets.errors import ScreeningError, UsageError
from screening_assets.planning.planner import Planner
from screening_assets.planning.session import Listener, study_lock
from screening_assets.study.folder import StudyFolder

_LOCATION = "screening_assets"


def is_loopback(host: str) -> bool:
    """Whether only this machine can reach the address."""
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def serve_study(root: Path, *, host: str, port: int, allow_launch: bool, listener: Listener) -> None:
    """Serve until interrupted."""
    study = open_study(root)
    os.environ[STUDY_VARIABLE] = str(root)
    definitions()  # A wrong schedule is told here, not in the UI.
    read_only = not (allow_launch or is_loopback(host))
    with ExitStack() as stack:
        stack.enter_context(_only_server(root))
        _require_free(host, port)
        with study_lock(root, listener), open_instance(study) as instance:
            recover(instance, server_is_down=True)
            mirror(Planner(study), instance)
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        stack.enter_context(suppress(KeyboardInterrupt))
        # One code server for both: left to themselves, each starts its own, and the daemon a new one every minute.
        code = Path(stack.enter_context(TemporaryDirectory())) / "code"
        serving = ["--socket", str(code), "--module-name", "screening_assets.definitions", "--location-name", _LOCATION]
        children = {"code server": stack.enter_context(_child(study, "dagster", "api", "grpc", *serving))}
        _watch(children, until=code.exists)
        workspace = study.dagster_home / "workspace.yaml"
        locations = [{"grpc_server": {"socket": str(code), "location_name": _LOCATION}}]
        atomic.write_bytes(workspace, yaml.safe_dump({"load_from": locations}).encode())
        common = ["--workspace", str(workspace)]
        web = ["--host", host, "--port", str(port), "--dagster-log-level", "warning", *["--read-only"] * read_only]
        children["web server"] = stack.enter_context(_child(study, "dagster_webserver", *common, *web))
        children["daemon"] = stack.enter_context(_child(study, "dagster._daemon", "run", *common))
        print(f"Serving {root} at http://{host}:{port}{', read-only' * read_only}. Stop with Ctrl-C.", flush=True)
        _watch(children, until=lambda: False)


def _watch(children: dict[str, subprocess.Popen[bytes]], *, until: Callable[[], bool]) -> None:
    while not until():
        for name, child in children.items():
            if child.poll() is not None:
                raise ScreeningError(f"Dagster's {name} has stopped. Start `screening serve` again.")
        time.sleep(0.2)


@contextmanager
def _only_server(root: Path) -> Iterator[None]:
    (root / "results").mkdir(exist_ok=True)
    try:
        with FileLock(root / "results" / ".serving", timeout=0):
            yield
    except Timeout as error:
        raise UsageError(f"{root} is being served already. Use that page, or stop that command first.") from error


def _require_free(host: str, port: int) -> None:
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        raise UsageError(
            f"Cannot listen on {host}:{port} ({error.strerror}). Choose another --port or --host."
        ) from error


@contextmanager
def _child(study: StudyFolder, module: str, *arguments: str) -> Iterator[subprocess.Popen[bytes]]:
    """Run one of Dagster's programs for as long as this process lives."""
    child = subprocess.Popen(
        [sys.executable, "-m", "screening_assets.defs.lifeline", module, *arguments, "--log-level", "warning"],
        env=os.environ | {"DAGSTER_HOME": str(study.dagster_home)},
        cwd=study.dagster_home,
        stdin=subprocess.PIPE,
        stdout=sys.stderr,
        start_new_session=True,
    )
    with child:
        yield child
