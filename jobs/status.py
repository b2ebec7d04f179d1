"""The cluster at a glance: its nodes and pools, with the work that they have."""

from collections import Counter
from typing import Any

from django.db.models import Count
from django.db.models.functions import Now
from natsort import natsorted

from cluster import leases, usage
from cluster.files import layout
from cluster.models import Lease, Node, Pool
from jobs.models import Attempt, Job, Stage

_NODE = ("name", "rack", "state", "reason", "slots", "memory")


def now() -> dict[str, Any]:
    unended = Job.objects.filter(state__in=("queued", "running"))
    jobs = list(unended.values_list("id", "state", "pool"))
    pool_of = {job: pool for job, _, pool in jobs}
    on_node: Counter[str] = Counter()
    in_pool: Counter[str] = Counter()
    busy = Stage.objects.filter(job__in=unended, running__gt=0)
    for job, stage in busy.values_list("job", "number"):
        running = Attempt.objects.filter(job=job, stage=stage, state="running")
        for node, count in running.values_list("node").annotate(Count("pk")):
            on_node[node] += count
            in_pool[pool_of.get(job, "")] += count
    members = Node.objects.filter(incarnation__gt=0).exclude(state="retired").values(*_NODE)
    samples = usage.recent([node["name"] for node in members if node["state"] != "lost"], 1)
    latest = {name: found[0] for name, found in samples.items() if found}
    pools = {pool.name: pool for pool in (Pool("default"), *Pool.objects.order_by("name"))}
    states, pooled = Counter(state for _, state, _ in jobs), Counter(pool_of.values())
    return {
        "leader": Lease.objects.filter(name=leases.LEADER, expires_at__gt=Now()).exists(),
        "jobs": {state: states[state] for state in ("queued", "running")},
        "replication": layout.replication(),
        "nodes": [
            {**node, "running": on_node[node["name"]], "usage": latest.get(node["name"])}
            for node in natsorted(members, key=lambda node: node["name"])
        ],
        "pools": [
            {"name": name, "weight": pool.weight, "limit": pool.limit}
            | {"jobs": pooled[name], "running": in_pool[name]}
            for name, pool in pools.items()
        ],
    }
