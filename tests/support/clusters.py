"""A real cluster, started as users start one."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import textwrap
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil

import shoal
from tests.support.waiting import until

SHOAL = str(Path(sys.executable).with_name("shoal"))
ENDED = ("succeeded", "failed", "cancelled")


def environment_for(home, **more):
    """This process's environment, less whatever would point Shoal elsewhere."""
    outside = ("SHOAL_", "DJANGO_", "DATABASE_URL", "REDIS_URL")
    kept = {name: text for name, text in os.environ.items() if not name.startswith(outside)}
    return kept | {"SHOAL_HOME": str(home)} | more


def run_shoal(home, *arguments, cwd=None, input=None, **environment):
    return subprocess.run(
        [SHOAL, *map(str, arguments)],
        env=environment_for(home, **environment),
        cwd=cwd,
        input=input,
        capture_output=True,
        text=True,
        timeout=240,
    )


def is_running(process):
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(process) if isinstance(process, int) else process
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


class Cluster:
    def __init__(self, home, *flags, **environment):
        self.home = home
        home.mkdir(parents=True, exist_ok=True)
        (home / "cluster.json").unlink(missing_ok=True)
        with (home / "up.txt").open("w") as output:
            self.process = subprocess.Popen(
                [SHOAL, "up", "--port", "0", *map(str, flags)],
                env=environment_for(home, **environment),
                stdout=output,
                stderr=output,
            )
        until(lambda: (home / "cluster.json").exists() or self.process.poll() is not None, 120)
        assert self.process.poll() is None, self.output
        self.url, self.token = self.described["url"], self.described["token"]
        headers = {"Authorization": f"Bearer {self.token}"}
        self.api = httpx.Client(base_url=f"{self.url}/api/v1", headers=headers, timeout=90)

    @property
    def described(self):
        return json.loads((self.home / "cluster.json").read_text())

    @property
    def output(self):
        return (self.home / "up.txt").read_text()

    def stop(self):
        self.api.close()
        self.process.terminate()
        self.process.wait(30)

    def connect(self, **options):
        return shoal.connect(self.url, self.token, **options)

    def shoal(self, *arguments, **keywords):
        return run_shoal(self.home, *arguments, **keywords)

    def get(self, path, **params):
        return self.api.get(path, params=params).raise_for_status().json()

    def items(self, path):
        page = self.get(path, limit=1000)
        items = page["items"]
        while page["next"]:
            page = self.get(path, limit=1000, cursor=page["next"])
            items += page["items"]
        return items

    def submit(self, source, options=None, **params):
        """Start a job file, and return the job's id."""
        params = {name: str(v) if isinstance(v, Path) else v for name, v in params.items()}
        body = {"source": textwrap.dedent(source), "params": params, "options": options or {}}
        response = self.api.post("/jobs", json=body)
        assert response.status_code == 201, response.text
        return response.json()["id"]

    def ended(self, job_id, seconds=120):
        def look():
            with suppress(httpx.TransportError):
                job = self.api.get(f"/jobs/{job_id}", params={"wait": 5}).json()
                return job.get("state") in ENDED and job

        return until(look, seconds)

    def run(self, source, options=None, **params):
        """Run a job file to its end, and return the job."""
        return self.ended(self.submit(source, options, **params))

    def attempts(self, job_id):
        return self.items(f"/jobs/{job_id}/attempts")

    def node(self, name):
        return next(node for node in self.items("/nodes") if node["name"] == name)

    def signal(self, name, number):
        """Signal one of the processes in cluster.json, with its whole group."""
        pid = self.described["pids"][name]
        os.killpg(pid, number)
        return pid

    def kill(self, name):
        """Kill a process, and wait until `shoal up` has started it again."""
        incarnation = self.node(name)["incarnation"] if name.startswith("node") else None
        pid = self.signal(name, signal.SIGKILL)
        until(lambda: self.described["pids"][name] != pid)
        if incarnation:
            until(lambda: self.node(name)["incarnation"] > incarnation)


@contextmanager
def temporary_cluster(*flags, **environment):
    with tempfile.TemporaryDirectory() as home:
        cluster = Cluster(Path(home), *flags, **environment)
        try:
            yield cluster
        finally:
            cluster.stop()
