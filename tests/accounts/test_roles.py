"""Every route, with no credentials and with each role."""

import re
from contextlib import suppress

import httpx
import pytest
from django.contrib import admin
from django.test import Client
from django.urls import URLResolver, get_resolver
from msgspec import msgpack
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from accounts import tokens
from accounts.models import Role, Token, User
from jobs import definitions, submission
from jobs.models import Stream
from shoal.protocol.files import Survey
from shoal_site import asgi

PUBLIC = ("/sign-in/", "/sign-in/link/")
# The least role for each route that departs from the rule: viewers read, submitters do the rest.
EXCEPTIONS = {
    r"\w+ /admin/.*": Role.ADMIN,
    r"\w+ /api/v1/(users|audit|webhooks).*": Role.ADMIN,
    r"(POST|PUT) /api/v1/(nodes|pools)/.*": Role.ADMIN,
    r"\w+ /(api/v1/(tokens|me).*|account/.*|sign-out/|api/v1/openapi.json)": Role.VIEWER,
    r"GET /(submit|schedule|schedules/1/edit)/": Role.SUBMITTER,
}


def paths(patterns=None, prefix="/"):
    for entry in patterns or get_resolver().url_patterns:
        path = prefix + str(entry.pattern)
        if isinstance(entry, URLResolver):
            yield from paths(entry.url_patterns, path)
        else:
            yield re.sub(r"\(\?P<.*?\)|<.*?>", "1", path).replace("^", "").replace("$", "")


def least_role(method, path):
    special = (role for rule, role in EXCEPTIONS.items() if re.fullmatch(rule, f"{method} {path}"))
    return next(special, Role.VIEWER if method == "GET" else Role.SUBMITTER)


def is_refused(response):
    to_sign_in = response.get("Location", "").startswith(("/sign-in/?", "/admin/login/"))
    return response.status_code in (401, 403) or to_sign_in


@pytest.mark.parametrize("role", [None, *Role])
def test_every_page_and_rest_route_follows_the_roles(users, role):
    client, walked, wrong = Client(), 0, []
    for path in sorted(set(paths()) - {*PUBLIC, "/api/v1/"}):
        for method in ("GET", "POST", "PUT", "DELETE")[: 4 if path.startswith("/api/v1") else 2]:
            if role and "_auth_user_id" not in client.session:
                client.force_login(users[role], "django.contrib.auth.backends.ModelBackend")
            response = client.generic(method, path)
            # The admin refuses even admins some things, such as deleting a node.
            if response.status_code == 405 or (role == Role.ADMIN and path.startswith("/admin")):
                continue
            walked += 1
            allowed = bool(role) and users[role].has_role(least_role(method, path))
            if is_refused(response) == allowed:
                wrong.append((method, path, response.status_code))
    assert wrong == []
    assert walked > 80


def test_an_admin_reaches_every_list_of_the_console(users, client):
    client.force_login(users[Role.ADMIN], "django.contrib.auth.backends.ModelBackend")
    for model in admin.site._registry:
        path = f"/admin/{model._meta.app_label}/{model._meta.model_name}/"
        assert client.get(path).status_code == 200
        assert client.get(f"{path}add/").status_code in (200, 403)


def test_routes_outside_django_refuse_a_caller_with_no_credentials(cluster):
    routes = [(getattr(r, "routes", None), r) for r in asgi._direct.routes if r.path != "/healthz"]
    calls = [
        (min(route.methods), re.sub(r"{.*?}", "1", (outer.path if inner else "") + path))
        for inner, outer in routes
        for route in inner or [outer]
        for path in {route.path.replace("{node}", node) for node in ("node-1", "unknown")}
    ]
    assert len(calls) > 20
    with httpx.Client(base_url=cluster.url, timeout=60) as anonymous:
        assert [call for call in calls if anonymous.request(*call).status_code != 401] == []


def opens(cluster, path, **keywords):
    url = cluster.url.replace("http", "ws") + path
    with suppress(InvalidStatus), connect(url, proxy=None, open_timeout=60, **keywords) as socket:
        return bool(socket.recv(60))
    return False


def test_websockets_and_uploads_follow_the_roles_and_check_the_origin(cluster, sc):
    sockets = ("/ws/cluster/", f"/ws/jobs/{sc.job_id}/")
    assert not any(opens(cluster, path) for path in (*sockets, "/ws/other/"))
    for role in Role.values:
        cluster.api.put(f"/users/a-{role}", json={"role": role}).raise_for_status()
        token = cluster.api.post("/tokens", json={"name": "walk", "user": f"a-{role}"}).json()
        bearer = {"Authorization": f"Bearer {token['token']}"}
        assert all(opens(cluster, path, additional_headers=bearer) for path in sockets)
        upload = cluster.api.put(f"/files/roles/{role}", content=b"x", headers=bearer)
        assert upload.status_code == (403 if role == "viewer" else 201)
        cluster.api.delete(f"/tokens/{token['id']}")
        assert not opens(cluster, sockets[0], additional_headers=bearer)

    link = cluster.api.post("/me/link").json()["url"]
    cookie = {"Cookie": "; ".join(map("=".join, httpx.get(link, timeout=60).cookies.items()))}
    assert httpx.get(link, timeout=60).status_code == 403
    for origin, allowed in [(cluster.url, True), ("http://127.0.0.1:1", False), (None, False)]:
        assert opens(cluster, sockets[1], additional_headers=cookie, origin=origin) == allowed


def test_a_submitter_steers_only_their_own_jobs(users):
    other = User.objects.create_user("other", role=Role.SUBMITTER)
    job = submission.submit(other, definitions.find("recovery"), {}, {})
    for user, allowed in [(users[Role.SUBMITTER], False), (other, True), (users[Role.ADMIN], True)]:
        token = tokens.issue(user, "test", Token.Kind.API)
        assert token.text not in str(list(Token.objects.values()))
        client = Client(headers={"Authorization": f"Bearer {token.text}"})
        for verb in ("cancel", "rerun"):
            response = client.post(f"/api/v1/jobs/{job.id}/{verb}", {}, "application/json")
            assert response.status_code in ((201, 202) if allowed else (403,))


def test_a_submitter_steers_only_their_own_streams(users, client):
    other = User.objects.create_user("other", role=Role.SUBMITTER)
    job = submission.submit(other, definitions.find("recovery"), {}, {})
    for user, allowed in [(users[Role.SUBMITTER], False), (other, True), (users[Role.ADMIN], True)]:
        Stream(name="s", job=job.id, point=b"").save()
        client.force_login(user, "django.contrib.auth.backends.ModelBackend")
        assert ("DELETE /streams" in client.get("/streams/").text) == allowed
        for order in ("stop", "refresh", "clear_late"):
            response = client.post(f"/api/v1/streams/{order}?name=s")
            assert response.status_code == (204 if allowed else 403)
        client.delete("/api/v1/streams?name=s")
        assert Stream.objects.exists() != allowed


def test_a_join_token_serves_only_while_its_user_is_an_admin(users, client):
    former = User.objects.create_user("former", role=Role.ADMIN)
    token = tokens.issue(former, "rack 9", Token.Kind.JOIN)
    assert tokens.user_for(token.text, Token.Kind.JOIN) == former
    former.role = Role.VIEWER
    former.save()
    assert tokens.user_for(token.text, Token.Kind.JOIN) is None

    client.force_login(users[Role.ADMIN], "django.contrib.auth.backends.ModelBackend")
    body = {"name": "t", "kind": "join", "user": "former"}
    assert client.post("/api/v1/tokens", body, "application/json").status_code == 400
    form = client.post("/admin/accounts/token/add/", body | {"user": former.pk})
    assert "must belong to an admin" in form.text
    assert Token.objects.count() == 1


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("sftp://app:hunter2@files/a.csv", 400),
        ("ftp://app:a/b@hunter2@files/a.csv", 400),
        ("HTTPS://hunter2@files/a.csv", 400),
        ("https://files/a.csv?X-Amz-Expires=9&X-Amz-Signature=hunter2", 400),
        ("az://box/a.csv?sv=1&sig=hunter2", 400),
        ("https://files/a.csv?access_token=hunter2", 400),
        ("https://files/a.csv?t=hunter2", 200),
        ("https://files:8080/a@b.csv", 200),
        ("sftp://app@files/key=1/a?.csv", 200),
        ("s3://data/a:b@c.csv", 200),
    ],
)
def test_a_table_cannot_show_viewers_a_password_or_token(client, django_user_model, path, status):
    def sign_in(role):
        user = django_user_model.objects.create(username=role, role=role)
        client.force_login(user, "django.contrib.auth.backends.ModelBackend")

    sign_in(Role.SUBMITTER)
    response = client.put("/api/v1/tables/orders", {"path": path}, "application/json")
    assert response.status_code == status
    assert response.json()["path"] == path if status == 200 else "hunter2" not in response.text
    sign_in(Role.VIEWER)
    for seen in ("/api/v1/tables", "/api/v1/tables/orders"):
        assert "hunter2" not in client.get(seen).text


def test_a_viewer_cannot_have_every_block_read(cluster):
    cluster.api.put("/users/onlooker", json={"role": "viewer"}).raise_for_status()
    token = cluster.api.post("/tokens", json={"name": "look", "user": "onlooker"}).json()["token"]
    cluster.api.put("/files/roles/checked", content=b"x").raise_for_status()
    with httpx.Client(base_url=cluster.url, headers={"Authorization": f"Bearer {token}"}) as viewer:
        for verify, status in [(False, 200), (True, 403)]:
            params = {"path": "roles/checked", "verify": verify}
            assert viewer.get("/api/v1/fsck", params=params, timeout=60).status_code == status
            call = msgpack.encode(Survey(**params))
            assert viewer.post("/internal/files", content=call, timeout=60).status_code == status


def test_only_an_admin_makes_tokens_for_nodes_or_for_others(users, client):
    client.force_login(users[Role.SUBMITTER], "django.contrib.auth.backends.ModelBackend")
    for body in ({"name": "t", "kind": "join"}, {"name": "t", "user": "admin"}):
        assert client.post("/api/v1/tokens", body, "application/json").status_code == 403


def test_a_cookie_alone_changes_nothing(users):
    client = Client(enforce_csrf_checks=True)
    client.force_login(users[Role.ADMIN], "django.contrib.auth.backends.ModelBackend")
    body = {"definition": "recovery"}
    assert client.post("/api/v1/jobs", body, "application/json").status_code == 403
    assert client.post("/submit/").status_code == 403
    policy = client.get("/")["Content-Security-Policy"]
    assert "default-src 'self'" in policy
    assert "unsafe" not in policy


def test_sign_in_pauses_after_five_wrong_passwords(users, client):
    def sign_in(name, password):
        return client.post("/sign-in/", {"username": name, "password": password}).status_code

    assert [sign_in("viewer", "wrong") for _ in range(5)] == [200] * 4 + [429]
    assert sign_in("viewer", "right one") == 429
    assert sign_in("submitter", "right one") == 302
