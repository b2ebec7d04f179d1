import threading
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import standardwebhooks
from django.utils import timezone

from accounts.models import Role, User
from jobs import definitions, submission, webhooks
from jobs.models import Job, Webhook
from tests.support.waiting import until


@pytest.fixture
def receiver():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            server.calls.append((body, dict(self.headers)))
            self.send_response(server.statuses.pop(0) if server.statuses else 204)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.calls, server.statuses = [], []
        server.url = f"http://127.0.0.1:{server.server_port}/hook"
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        yield server
        server.shutdown()


def test_an_allowed_address_gets_a_signed_notice_of_the_end(cluster, receiver):
    body = {"definition": "recovery", "options": {"webhook": receiver.url}}
    assert "an admin has allowed" in cluster.api.post("/jobs", json=body).json()["detail"]
    secret = cluster.api.put("/webhooks/chat", json={"url": receiver.url}).json()["secret"]
    job = cluster.run("def main(sc): 1 / 0", {"webhook": "chat"})
    notice = standardwebhooks.Webhook(secret).verify(*until(lambda: receiver.calls)[0])
    assert (notice["type"], notice["data"]["id"]) == ("job.failed", job["id"])
    cluster.api.delete("/webhooks/chat").raise_for_status()


def test_a_notice_is_tried_again_under_one_id_and_follows_no_redirect(db, receiver):
    Webhook.objects.create(name="all", url=receiver.url, every_job=True)
    user = User.objects.create_user("owner", role=Role.SUBMITTER)
    submission.submit(user, definitions.find("recovery"), {}, {})
    receiver.statuses += [500, 307]
    now, counts = timezone.now(), []
    webhooks.deliver_due(now)
    assert receiver.calls == []
    Job.objects.update(state="succeeded")
    for hours in (0, 0, 1, 2, 3):
        webhooks.deliver_due(now + timedelta(hours=hours))
        counts.append(len(receiver.calls))
    assert counts == [1, 1, 2, 3, 3]
    assert len({headers["webhook-id"] for _, headers in receiver.calls}) == 1
