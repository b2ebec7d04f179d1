"""The compose file's own commands, each on a machine of its own, with no Docker engine."""

import json
import os
import secrets
import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from tests.support.blocks import numbered_lines
from tests.support.clusters import environment_for
from tests.support.namespaces import Network
from tests.support.needs import need_program
from tests.support.postgres import Postgres
from tests.support.waiting import until

ROOT = Path(__file__).parents[2]
SECRETS = "POSTGRES_PASSWORD REDIS_PASSWORD SHOAL_SECRET_KEY SHOAL_ADMIN_PASSWORD SHOAL_JOIN_TOKEN"
JOB = """
def main(sc, input: str, output: str):
    counts = sc.read_text(input).map(lambda line: int(line) % 3).frequencies()
    counts.write_text(output)
    return sorted(sc.read_text(output).collect())
"""


def configure(**variables):
    command = [need_program("docker-compose"), "--env-file", os.devnull, "config", "--format=json"]
    return subprocess.run(command, cwd=ROOT, env=variables, capture_output=True, text=True)


def test_no_secret_has_a_default():
    given = dict.fromkeys(SECRETS.split(), "x")
    assert configure(**given).returncode == 0
    for name in given:
        assert name in configure(**given | {name: ""}).stderr


class Container:
    """It sees a folder of its own as its home and as /mnt, and nothing of the others' there."""

    def __init__(self, network, name, service, folder):
        self.machine, self.service = network.machine(), service
        self.folder, self.hosts = folder / self.machine.address, folder / "hosts"
        self.folder.mkdir()
        with self.hosts.open("a") as hosts:
            print(self.machine.address, name, file=hosts)

    def _options(self):
        given = self.service.get("environment", {})
        path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        environment = environment_for("/mnt", SHOAL_HEALTH_FILE="/mnt/health", PATH=path, **given)
        mounts = {"/mnt": self.folder, "/etc/hosts": self.hosts}
        return {"env": environment, "mounts": mounts, "cwd": self.folder}

    def start(self):
        named = ["unshare", "--uts", "sh", "-c", 'hostname "$0" && exec "$@"', secrets.token_hex(6)]
        command = [*named, *self.service["command"]]
        with (self.folder / "log").open("ab") as log:
            self.process = self.machine.start(command, stdout=log, stderr=log, **self._options())

    def run(self, *command):
        return self.machine.run(command, **self._options())

    def output(self, *command):
        done = self.run(*command)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def is_healthy(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        return self.run(*self.service["healthcheck"]["test"][1:]).returncode == 0


def test_the_production_shape(tmp_path):
    variables = {name: secrets.token_hex(16) for name in [*SECRETS.split(), "SHOAL_TOKEN"]}
    configured = configure(**variables, SHOAL_SLOTS="1", SHOAL_REPAIR_AFTER="1")
    services, started = json.loads(configured.stdout)["services"], {}
    need_program("redis-server")
    with Network() as network, ExitStack() as stack:
        machine = network.machine()
        postgres = Postgres(machine.address, machine.prefix, 5432)
        stack.callback(postgres.stop)
        postgres.execute("CREATE DATABASE shoal")
        (tmp_path / "hosts").write_text(f"127.0.0.1 localhost\n{postgres.host} postgres\n")
        for name in ("redis", "setup", "web", "coordinator", "rack-a", "rack-b"):
            count = services[name].get("deploy", {}).get("replicas", 1)
            group = [Container(network, name, services[name], tmp_path) for _ in range(count)]
            started[name] = group
            for container in group:
                container.start()
            if name == "setup":
                assert started.pop(name)[0].process.wait() == 0, (
                    group[0].folder / "log"
                ).read_text()
        for container in (container for group in started.values() for container in group):
            until(container.is_healthy, 180)

        reach = {"SHOAL_URL": "http://web:8800", "SHOAL_TOKEN": variables["SHOAL_TOKEN"]}
        user = Container(network, "user", {"environment": reach}, tmp_path)
        user.machine.cut_off(*(c.machine for c in started["rack-a"] + started["rack-b"]))
        (user.folder / "in").write_bytes(numbered_lines(90_000))
        (user.folder / "job.py").write_text(JOB)

        def nodes():
            listed = json.loads(user.output("shoal", "nodes", "--json"))
            return {node["name"]: (node["rack"], node["state"]) for node in listed}

        until(lambda: sorted(nodes().values()) == [("a", "up")] * 2 + [("b", "up")] * 2)
        before = nodes()
        refused = user.run("python", "-c", "import shoal; shoal.connect().read_text('/mnt/in')")
        assert "shoal fs put" in refused.stderr
        user.output("shoal", "fs", "put", "in", "shoal://in", "--block-size", "256KB")

        # One coordinator and a whole rack go away.
        for container in started["coordinator"]:
            if "leading" in (container.folder / "log").read_text():
                os.killpg(container.process.pid, signal.SIGKILL)
                break
        for container in started["rack-a"]:
            container.machine.power_off()
        result = user.output(
            "shoal", "run", "job.py", "input=shoal://in", "output=shoal://out", "--json"
        )
        assert "(2, 30000)" in result
        user.output("shoal", "fs", "get", "shoal://in", "back")
        assert (user.folder / "back").read_bytes() == numbered_lines(90_000)

        # Made anew, with other host names, the containers are still the same nodes.
        for container in started["rack-a"]:
            container.start()
        until(lambda: nodes() == before, 120)
        until(lambda: user.run("shoal", "fs", "fsck", "--verify").returncode == 0, 120)
