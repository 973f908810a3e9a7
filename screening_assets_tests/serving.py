"""A served study, Dask and PostgreSQL, each as real processes on loopback."""

import json
import subprocess
import sys
import urllib.error
import urllib.request
from contextlib import contextmanager, suppress

import psutil

from screening_assets_tests.studies import SCREENING, free_port, wait_until

_OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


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
        try:
            response = _OPENER.open(request, timeout=120)
        except urllib.error.HTTPError as error:
            response = error
        with response:
            answer = json.load(response)
        assert "errors" not in answer, answer
        return answer["data"]

    def is_up(self):
        assert self.process.poll() is None
        with suppress(urllib.error.URLError, ConnectionError):
            return bool(self.graphql("{ assetNodes { id } }")["assetNodes"])

    def runs(self):
        query = """{ runsOrError { ... on Runs { results {
            runId jobName status tags { key value } repositoryOrigin { repositoryLocationName } } } } }"""
        runs = self.graphql(query)["runsOrError"]["results"]
        return [run | {"tags": {tag["key"]: tag["value"] for tag in run["tags"]}} for run in runs]

    def get(self, path):
        return _OPENER.open(self.url + path, timeout=120)

    def colours(self):
        """By asset and partition: `green`, `unsynced`, `red`, `running` or `missing`, as the UI works them out."""
        query = (
            "{ assetNodes { assetKey { path } isPartitioned staleStatus assetMaterializations(limit: 1) { runId } } }"
        )
        nodes = self.graphql(query)["assetNodes"]
        query = """query($keys: [AssetKeyInput!]) { assetNodes(assetKeys: $keys) {
            assetKey { path } isPartitioned partitionKeys staleStatusByPartition
            assetPartitionStatuses { ... on DefaultPartitionStatuses {
                materializedPartitions failedPartitions materializingPartitions } } } }"""
        parts = self.graphql(query, keys=[node["assetKey"] for node in nodes if node["isPartitioned"]])["assetNodes"]
        nodes = [node for node in nodes if not node["isPartitioned"]]
        query = """query($keys: [AssetKeyInput!]!) { assetsLatestInfo(assetKeys: $keys) {
            assetKey { path } latestRun { id status } } }"""
        infos = self.graphql(query, keys=[node["assetKey"] for node in nodes])["assetsLatestInfo"]
        runs = {"/".join(info["assetKey"]["path"]): info["latestRun"] for info in infos}
        shades, found = {"FRESH": "green", "STALE": "unsynced", "MISSING": "missing"}, {}
        for node in (*nodes, *parts):
            path, listed = "/".join(node["assetKey"]["path"]), node.get("assetPartitionStatuses")
            if not node["isPartitioned"]:
                made = [event["runId"] for event in node["assetMaterializations"]]
                failed = runs[path] and runs[path]["status"] == "FAILURE" and runs[path]["id"] not in made
                found[path, "study"] = "red" if failed else shades[node["staleStatus"]]
                continue
            for key, stale in zip(node["partitionKeys"], node["staleStatusByPartition"], strict=True):
                special = {"running": "materializingPartitions", "red": "failedPartitions"}
                found[path, key] = next((c for c, name in special.items() if key in listed[name]), shades[stale])
        return found

    def sensor_has_ticked(self):
        query = """{ repositoriesOrError { ... on RepositoryConnection { nodes {
            sensors { sensorState { ticks(limit: 1) {
                status timestamp error { message causes { message } } } } } } } } }"""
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
    ) as process:
        yield f"tcp://127.0.0.1:{port}", process


def dask_worker(address, **options):
    loopback = ("--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0")
    return dask("worker", address, "--nthreads", 1, "--no-nanny", "--no-dashboard", *loopback, **options)
