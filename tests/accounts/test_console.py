"""The admin as the node console."""

import msgspec
import pytest
from django.contrib.admin.models import LogEntry

from accounts import tokens
from accounts.models import Role, Token
from cluster.models import Node, Request
from shoal.protocol import requests
from shoal.protocol.requests import SetPool, SteerNode


@pytest.fixture
def console(users, client):
    client.force_login(users[Role.ADMIN], "django.contrib.auth.backends.ModelBackend")
    return client


def test_each_action_is_audited_and_left_to_the_coordinator(console):
    Node.objects.create(name="n1", rack="r1", state="up", incarnation=1)
    for verb in ("drain", "resume", "quarantine", "retire"):
        console.post("/admin/cluster/node/", {"action": verb, "_selected_action": "n1"})
    assert console.post("/admin/cluster/node/n1/change/", {"rack": "a b"}).status_code == 200
    console.post("/admin/cluster/node/n1/change/", {"rack": "r2"})
    console.post("/admin/cluster/pool/add/", {"name": "night", "weight": 2, "limit": 4})

    bodies = Request.objects.order_by("id").values_list("body", flat=True)
    assert [msgspec.msgpack.decode(body, type=requests.Request) for body in bodies] == [
        *(SteerNode("n1", mode) for mode in ("draining", "up", "quarantined", "retiring")),
        SteerNode("n1", rack="r2"),
        SetPool("night", 2, 4),
    ]
    assert Node.objects.values_list("rack", "state").get() == ("r1", "up")
    assert list(LogEntry.objects.order_by("id").values_list("change_message", flat=True)) == [
        *("drain", "resume", "quarantine", "retire", "move to rack r2", "weight 2, limit 4")
    ]


def test_a_join_token_is_shown_once_and_serves_only_to_join(console, users):
    form = {"name": "rack 9", "kind": "join", "user": users[Role.ADMIN].pk}
    text = console.post("/admin/accounts/token/add/", form).context["token"].text
    assert tokens.user_for(text, Token.Kind.JOIN) == users[Role.ADMIN]
    assert tokens.user_for(text) is None
    assert text not in console.get(f"/admin/accounts/token/{Token.objects.get().pk}/change/").text
    assert LogEntry.objects.count() == 1
