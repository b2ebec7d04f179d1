"""Make the database ready for `shoal up`."""

import os

from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.urls import reverse
from sesame.utils import get_query_string

from accounts import tokens
from accounts.models import Token, User
from cluster import leases, presence, requests, schema
from cluster.models import Node
from shoal.local.home import Home, write_private
from shoal.protocol.requests import NodeStopped


def prepare_local_cluster() -> None:
    presence.enter()
    schema.refuse_newer()
    executor = MigrationExecutor(connection)
    if executor.migration_plan(executor.loader.graph.leaf_nodes()):
        call_command("migrate", verbosity=0, skip_checks=True)
    admin, _ = User.objects.get_or_create(
        username="admin", defaults={"is_staff": True, "is_superuser": True, "password": "!"}
    )
    tokens.adopt(admin, Token.Kind.API, "shoal up", os.environ.pop("SHOAL_TOKEN"))
    tokens.adopt(admin, Token.Kind.JOIN, "shoal up", os.environ.pop("SHOAL_JOIN_TOKEN"))
    # The home's lock is held, so its last coordinator and nodes are known to be gone.
    if connection.vendor == "sqlite":
        leases.expire(leases.LEADER)
        for node in Node.objects.filter(address__startswith="http://127.0.0.1:"):
            requests.submit(NodeStopped(node.name, node.incarnation))
    link = reverse("sign-in-link") + get_query_string(admin)
    write_private(Home.current().path / "prepared.json", {"sign_in": link})
    connection.close()
