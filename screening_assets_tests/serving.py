"""A served study, Dask and PostgreSQL, each as real processes on loopback."""

import json
import subprocess
import sys
import urllib.error
import urllib.request
from contextlib import contextmanager, suppress

import psutil

from screening_assets_tests.studies import SCREENING, free_port, wait_until


@contextmanager
def running(*command, **options):
    with subprocess.Popen(list(map(str, command)), **options) as process:
        try:
            yield process
        finally:
            family = []
            with suppress(psutil.NoSuchProcess):
                family = psutil.Process(process.pid).children(recursive=True)
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(40)
            for member in (process, *family):
                with suppress(psutil.NoSuchProcess):
                    member.kill()


class Server:
    def __init__(self, port, process):
        self.url, self.process = f"http://127.0.0.1:{port}", process

    def graphql(self, query, **variables):
        body = json.dumps({"query": query, "variables": variables}).encode()
        request = urllib.request.Request(f"{self.url}/graphql", body, {"Content-Type": "application/json"})
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=120) as response:
            answer = json.load(response)
        assert "errors" not in answer, answer
        return answer["data"]

    def is_up(self):
        assert self.process.poll() is None
        with suppress(urllib.error.URLError, ConnectionError):
            return bool(self.graphql("{ assetNodes { id } }")["assetNodes"])

    def runs(self):
        return self.graphql("{ runsOrError { ... on Runs { results { jobName status } } } }")["runsOrError"]["results"]

    def sensor_has_ticked(self):
        query = """{ repositoriesOrError { ... on RepositoryConnection { nodes {
            sensors { sensorState { ticks(limit: 1) { status } } } } } } }"""
        return self.graphql(query)["repositoriesOrError"]["nodes"][0]["sensors"][0]["sensorState"]["ticks"]

    def is_idle(self):
        return all(run["status"] in ("SUCCESS", "FAILURE", "CANCELED") for run in self.runs())


@contextmanager
def served(path, command=SCREENING, **options):
    port = free_port()
    with running(*command, "serve", path, "--port", port, **options) as process:
        server = Server(port, process)
        wait_until(server.is_up, pause=1)
        yield server


def dask(*arguments, **options):
    return running(sys.executable, "-m", "dask", *arguments, stderr=subprocess.DEVNULL, **options)


@contextmanager
def dask_scheduler():
    port = free_port()
    with dask(
        "scheduler", "--host", "127.0.0.1", "--port", port, "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
    ):
        yield f"tcp://127.0.0.1:{port}"


def dask_worker(address, **options):
    loopback = ("--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0")
    return dask("worker", address, "--nthreads", 1, "--no-nanny", "--no-dashboard", *loopback, **options)
