"""Pools: weighted shares of the cluster."""

from django.db import transaction

from cluster import requests
from cluster.models import Pool
from cluster.names import check_name
from shoal.errors import UsageError
from shoal.protocol.requests import SetPool


@transaction.atomic
def set_pool(name: str, weight: float, limit: int | None) -> Pool:
    settings = {"weight": weight, "limit": limit}
    pool, _ = Pool.objects.update_or_create(name=check_name(name), defaults=settings)
    requests.submit(SetPool(name, weight, limit))
    return pool


def check_exists(name: str) -> None:
    if name != "default" and not Pool.objects.filter(name=check_name(name)).exists():
        known = sorted({"default", *Pool.objects.values_list("name", flat=True)})
        raise UsageError(f"there is no pool {name}; the pools are {', '.join(known)}")
