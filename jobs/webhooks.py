"""Tell an address that an admin has allowed when a job ends, as Standard Webhooks specifies."""

import base64
import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import httpx
import standardwebhooks
from django.conf import settings
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.db.models.functions import Now

from accounts import vault
from jobs.models import Job, Notice, Webhook
from shoal.errors import UsageError
from shoal.protocol import limits
from shoal.protocol.records import ENDINGS

_AT_ONCE = 16


def signing_secret(webhook: Webhook) -> str:
    """Derived, so that the database does not hold it."""
    return "whsec_" + base64.b64encode(vault.derive_key(f"webhook {webhook.salt}")).decode()


def check_allowed(name: str | None) -> None:
    if name and not Webhook.objects.filter(name=name).exists():
        known = ", ".join(Webhook.objects.values_list("name", flat=True)) or "none yet"
        raise UsageError(f"there is no webhook {name!r}; those that an admin has allowed: {known}")


def subscribe(job: Job, name: str | None) -> None:
    """In the transaction that makes the job, so that no ending can be missed."""
    webhooks = Webhook.objects.filter(Q(every_job=True) | Q(name=name or ""))
    Notice.objects.bulk_create(
        Notice(job=job, webhook=webhook, next_try=job.created_at) for webhook in webhooks
    )


def overdue(now: datetime | Now) -> QuerySet[Notice]:
    ended = Job.objects.filter(pk=OuterRef("job"), state__in=ENDINGS)
    return Notice.objects.filter(Exists(ended), next_try__lte=now)


def deliver_due(now: datetime) -> None:
    """Each notice arrives at least once, always with the same `webhook-id`, or is given up."""
    due = overdue(now).order_by("next_try")
    due = due.select_related("job", "webhook").defer("job__result", "job__source", "job__modules")
    while claimed := [notice for notice in due[:_AT_ONCE] if _claim(notice, now)]:
        with ThreadPoolExecutor(_AT_ONCE) as threads:
            troubles = list(threads.map(_send, claimed))
        for notice, trouble in zip(claimed, troubles, strict=True):
            outcome = {"outcome": trouble} if trouble else {"outcome": "sent", "next_try": None}
            Notice.objects.filter(pk=notice.pk).update(**outcome)


def _claim(notice: Notice, now: datetime) -> bool:
    """Sets the next try before this one, so that a crash meanwhile loses nothing."""
    pause = timedelta(seconds=limits.WEBHOOK_PAUSE * 3**notice.tries)
    later = now + pause if notice.tries + 1 < limits.WEBHOOK_TRIES else None
    same = Notice.objects.filter(pk=notice.pk, tries=notice.tries)
    return bool(same.update(tries=notice.tries + 1, next_try=later))


def _send(notice: Notice) -> str:
    job, now, notice_id = notice.job, datetime.now(UTC), f"msg_{notice.job_id}_{notice.pk}"
    data = {name: getattr(job, name) for name in ("id", "name", "state", "params")}
    data |= {"error": job.error or None, "url": settings.PUBLIC_URL + job.get_absolute_url()}
    ended = datetime.fromtimestamp(job.ended_at or now.timestamp(), UTC)
    body = json.dumps({"type": f"job.{job.state}", "timestamp": ended.isoformat(), "data": data})
    signer = standardwebhooks.Webhook(signing_secret(notice.webhook))
    headers = {
        "content-type": "application/json",
        "webhook-id": notice_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": signer.sign(notice_id, now, body),
    }
    try:
        # Redirects are not followed: they could lead to an address that was not allowed.
        with httpx.stream(
            "POST", notice.webhook.url, content=body, headers=headers, timeout=limits.WEBHOOK_PAUSE
        ) as answer:
            return "" if answer.is_success else f"it answered {answer.status_code}"
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
        return str(error) or type(error).__name__
