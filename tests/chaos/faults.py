"""Each fault does its harm, and returns what undoes it."""

import shutil
import signal
from contextlib import suppress
from functools import partial

import psutil


def kill(deployment, random):
    service = random.choice(list(deployment.services.values()))
    service.signal(signal.SIGKILL)
    return service.name, service.start


def freeze(deployment, random):
    service = random.choice(list(deployment.services.values()))
    service.signal(signal.SIGSTOP)
    return service.name, partial(service.signal, signal.SIGCONT)


def kill_runner(deployment, random):
    name = random.choice(deployment.nodes)
    for runner in runners_of(deployment.services[name])[:1]:
        with suppress(psutil.NoSuchProcess):
            runner.kill()
    return name, lambda: None


def wipe_scratch(deployment, random):
    name = random.choice(deployment.nodes)
    shutil.rmtree(deployment.folder / "nodes" / name / "scratch", ignore_errors=True)
    return name, lambda: None


def replace_machine(deployment, random):
    service = deployment.services[random.choice(deployment.nodes)]
    service.signal(signal.SIGKILL)
    shutil.rmtree(deployment.folder / "nodes" / service.name, ignore_errors=True)
    return service.name, service.start


def partition(deployment, random):
    """A node loses one peer, the servers, or everyone."""
    name = random.choice(deployment.nodes)
    machine = deployment.services[name].machine
    others = [deployment.head, *(deployment.services[n].machine for n in deployment.nodes)]
    others.remove(machine)
    machine.cut_off(*random.sample(others, random.choice([1, len(others)])))
    return name, machine.heal


def crash_database(deployment, random):
    postgres = deployment.postgres
    if postgres.process.poll() is not None:
        return "nothing", lambda: None
    postgres.crash()
    return "postgres", postgres.start


def runners_of(service):
    """The children of the node's fork server."""
    with suppress(psutil.NoSuchProcess):
        children = psutil.Process(service.process.pid).children()
        found = [runner for child in children for runner in child.children()]
        return [runner for runner in found if runner.status() != psutil.STATUS_ZOMBIE]
    return []


FAULTS = [kill, kill, kill, freeze, freeze, partition, partition]
FAULTS += [kill_runner, wipe_scratch, replace_machine, crash_database]
