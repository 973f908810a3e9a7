"""`screening serve`: a code server, Dagster's web server and its daemon, which live and die together."""

import ipaddress
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import IO

import dagster as dg
import yaml
from filelock import FileLock, Timeout

from screening_assets import atomic
from screening_assets.assays.registry import open_study
from screening_assets.defs.automation import build_definitions
from screening_assets.defs.history import is_private, open_instance, recover, unfinished_runs
from screening_assets.defs.names import Names
from screening_assets.errors import ScreeningError, UsageError
from screening_assets.planning.locks import Locks, study_locks


def is_loopback(host: str) -> bool:
    """Whether only this machine can reach the address."""
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def serve_study(root: Path, *, host: str, port: int, allow_launch: bool, say: Callable[[str], None]) -> None:
    """Serve until interrupted."""
    study, read_only = open_study(root), not (allow_launch or is_loopback(host))
    build_definitions(root)  # A wrong schedule is told here, not in the UI.
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        stack.enter_context(study_locks(root).hold("serving", partial(_refuse_second, root)))
        _require_free(host, port)
        instance, names, home = stack.enter_context(open_instance(study))
        recover(instance, root, stopped=names)
        stack.callback(recover, instance, root, stopped=names)
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        atomic.write_bytes(log := study.dagster_home / "server.log", b"")
        variables = {"DAGSTER_HOME": str(home), "SCREENING_STUDY": str(root), "SCREENING_PREFIX": names.prefix}
        start = partial(_child, variables, stack.enter_context(log.open("ab")))
        servers = Locks(home if is_private(instance, root) else _meeting_place(instance))

        # One code server for both: left to themselves, each starts its own, and the daemon a new one every minute.
        (code := servers.folder / names.location).unlink(missing_ok=True)
        serving = ["--socket", str(code), "-m", "screening_assets.definitions", "--location-name", names.location]
        children = {"code server": stack.enter_context(start("dagster", "api", "grpc", *serving))}
        stack.callback(_cancel_runs, instance, names)
        while not code.exists():
            _check(children, log)
        web = ["--host", host, "--port", str(port), "--dagster-log-level", "warning", *["--read-only"] * read_only]
        web += _workspace(home / "own.yaml", servers.folder, [names.location])
        children["web server"] = stack.enter_context(start("screening_assets.defs.webserver", *web))
        print(f"Serving {root} at http://{host}:{port}{', read-only' * read_only}. Stop with Ctrl-C.", flush=True)

        # An instance can have only one daemon. The server that has the lock runs it, for all studies that are served.
        stack.callback((turn := FileLock(servers.folder / ".daemon", timeout=0)).release, force=True)
        daemon, mistake = stack.enter_context(ExitStack()), ""
        watched: list[str] = []
        stack.enter_context(servers.alive(names.location, "server"))
        while True:
            with suppress(Timeout):
                turn.acquire()
            if turn.is_locked and watched != (watched := servers.survey("server")):
                daemon.close()
                workspace = _workspace(home / "all.yaml", servers.folder, watched)
                # Dagster's `dagster-daemon` command has no public module to run it by.
                children["daemon"] = daemon.enter_context(start("dagster._daemon", "run", *workspace))
            if mistake != (mistake := _mistake(root)):
                say(mistake or "study.toml is in order again.")
            _check(children, log)


def _meeting_place(instance: dg.DagsterInstance) -> Path:
    """A folder that this user's servers of one instance share."""
    identity = instance.run_storage.get_run_storage_id()  # type: ignore[attr-defined]  # Every SQL storage has one.
    folder = Path(tempfile.gettempdir()) / f"screening-{os.getuid()}-{identity[:8]}"
    folder.mkdir(mode=0o700, exist_ok=True)
    if folder.lstat().st_uid != os.getuid():
        raise UsageError(f"{folder} belongs to another user. Have it deleted, or set TMPDIR.")
    return folder


def _workspace(path: Path, sockets: Path, locations: list[str]) -> list[str]:
    entries = [{"grpc_server": {"socket": str(sockets / name), "location_name": name}} for name in locations]
    path.write_text(yaml.safe_dump({"load_from": entries}))
    return ["--workspace", str(path)]


def _mistake(root: Path) -> str:
    try:
        open_study(root)
    except (UsageError, OSError) as error:
        return f"Error: {error}"
    return ""


def _check(children: dict[str, subprocess.Popen[bytes]], log: Path) -> None:
    time.sleep(0.5)
    for name, child in children.items():
        if child.poll() is not None:
            raise ScreeningError(f"Dagster's {name} has stopped: see {log}. Start `screening serve` again.")


def _cancel_runs(instance: dg.DagsterInstance, names: Names) -> None:
    """So that they end as canceled, not as failed. Those of `screening run` have no code origin, and go on."""
    for run in (record.dagster_run for record in unfinished_runs(instance, names)):
        if run.job_code_origin and run.status == dg.DagsterRunStatus.STARTED:
            with suppress(Exception):  # The code server may be what has stopped.
                instance.run_launcher.terminate(run.run_id)


def _refuse_second(root: Path) -> None:
    raise UsageError(f"{root} is being served already. Use that page, or stop that command first.")


def _require_free(host: str, port: int) -> None:
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        raise UsageError(
            f"Cannot listen on {host}:{port} ({error.strerror}). Choose another --port or --host."
        ) from error


def _child(variables: dict[str, str], log: IO[bytes], module: str, *arguments: str) -> subprocess.Popen[bytes]:
    """Start one of Dagster's programs. It ends when its input is closed, as by leaving `with` or by our death."""
    return subprocess.Popen(
        [sys.executable, "-m", "screening_assets.defs.child", module, *arguments, "--log-level", "warning"],
        env=os.environ | variables,
        cwd=variables["DAGSTER_HOME"],
        stdin=subprocess.PIPE,
        stdout=log,
        stderr=log,
        start_new_session=True,
    )
