"""The cluster at a glance: its nodes and pools, with the work that they have."""

from collections import Counter
from typing import Any

from django.db.models import Count
from natsort import natsorted

from cluster import leases, usage
from cluster.files import layout
from cluster.models import Node, Pool
from jobs.models import UNENDED, Attempt, Job
from jobs.models.work import UNUSUAL

_NODE = ("name", "rack", "state", "reason", "slots", "memory")


def now() -> dict[str, Any]:
    unended = Job.objects.filter(state__in=UNENDED)
    jobs = list(unended.values_list("id", "state", "pool"))
    pool_of = {job: pool for job, _, pool in jobs}
    on_node: Counter[str] = Counter()
    in_pool: Counter[str] = Counter()
    running = Attempt.objects.filter(UNUSUAL, job__in=unended, state="running")
    for job, node, count in running.values_list("job", "node").annotate(Count("pk")):
        on_node[node] += count
        in_pool[pool_of.get(job, "")] += count
    members = Node.objects.filter(incarnation__gt=0).exclude(state="retired").values(*_NODE)
    samples = usage.recent([node["name"] for node in members if node["state"] != "lost"], 1)
    latest = {name: found[0] for name, found in samples.items() if found}
    pools = {pool.name: pool for pool in (Pool("default"), *Pool.objects.order_by("name"))}
    states, pooled = Counter(state for _, state, _ in jobs), Counter(pool_of.values())
    return {
        "leader": leases.is_held(leases.LEADER),
        "jobs": {state: states[state] for state in UNENDED},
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
