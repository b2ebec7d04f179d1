"""Machines made of network namespaces, on a switch that has no link to this machine's network."""

import os
import secrets
import shutil
import signal
import subprocess
from contextlib import suppress

from tests.support.needs import need


def _ip(*arguments):
    subprocess.run(["ip", *arguments], check=True, capture_output=True)


def can_make_namespaces():
    tools = all(map(shutil.which, ("ip", "nft", "unshare")))
    return tools and subprocess.run(["unshare", "-nm", "true"], capture_output=True).returncode == 0


class Machine:
    def __init__(self, namespace, address):
        self.namespace, self.address = namespace, address
        self.prefix = ["ip", "netns", "exec", namespace]
        self.processes = []

    def command(self, command, mounts=None):
        """`mounts` maps a path to the folder that this command alone sees there."""
        script = 'mount --bind "$1" "$2" && shift 2 && exec "$@"'
        binds = [
            word
            for path, folder in (mounts or {}).items()
            for word in ("sh", "-c", script, "sh", folder, path)
        ]
        # `ip netns exec` gives each command a mount namespace of its own.
        return [*self.prefix, *map(str, [*binds, *command])]

    def start(self, command, mounts=None, **keywords):
        """Start a process that leads its own group, and ends with the network."""
        process = subprocess.Popen(
            self.command(command, mounts), start_new_session=True, **keywords
        )
        self.processes.append(process)
        return process

    def run(self, command, mounts=None, **keywords):
        keywords = {"capture_output": True, "text": True, "timeout": 240} | keywords
        return subprocess.run(self.command(command, mounts), **keywords)

    def cut_off(self, *others):
        """Drop every packet to and from these machines."""
        addresses = ", ".join(other.address for other in others)
        rules = f"""table ip cut {{
            chain in {{ type filter hook input priority 0; ip saddr {{ {addresses} }} drop; }}
            chain out {{ type filter hook output priority 0; ip daddr {{ {addresses} }} drop; }}
        }}\n"""
        self.run(["nft", "-f", "-"], input=rules, check=True)

    def heal(self):
        self.run(["nft", "flush", "ruleset"], check=True)

    def power_off(self):
        for process in self.processes:
            if process.poll() is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()


class Network:
    """Use it in a `with` block. Only its machines can reach each other."""

    def __init__(self):
        need(can_make_namespaces(), "root, iproute2 and nftables, for network namespaces")
        self.switch = f"shoal-{secrets.token_hex(4)}"
        self.machines = []
        _ip("netns", "add", self.switch)
        _ip("-n", self.switch, "link", "add", "switch", "up", "type", "bridge")

    def machine(self):
        number = len(self.machines) + 1
        machine = Machine(f"{self.switch}-{number}", f"10.77.0.{number}")
        port, inside = f"port{number}", ("-n", machine.namespace)
        _ip("netns", "add", machine.namespace)
        self.machines.append(machine)
        peer = ("peer", "name", "eth0", "netns", machine.namespace)
        _ip("-n", self.switch, "link", "add", port, "type", "veth", *peer)
        _ip("-n", self.switch, "link", "set", port, "master", "switch", "up")
        _ip(*inside, "address", "add", f"{machine.address}/24", "dev", "eth0")
        _ip(*inside, "link", "set", "eth0", "up")
        _ip(*inside, "link", "set", "lo", "up")
        return machine

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for machine in self.machines:
            machine.power_off()
            _ip("netns", "delete", machine.namespace)
        _ip("netns", "delete", self.switch)
