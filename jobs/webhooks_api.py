"""REST for the addresses that jobs may notify. An address may itself be a credential."""

from typing import Annotated, Any

from django.core.exceptions import ValidationError
from django.http import HttpRequest
from django.shortcuts import get_object_or_404
from ninja import Field, Query, Router, Schema, Status

from accounts import audit
from accounts.access import user_of
from accounts.authentication import signed_in
from accounts.models import Role
from cluster.paging import Page, Paging
from jobs import webhooks
from jobs.models import Webhook
from shoal.errors import UsageError

router = Router(tags=["webhooks"], auth=signed_in(Role.ADMIN))


class WebhookIn(Schema):
    url: Annotated[str, Field(max_length=500)]
    every_job: bool = Field(False, description="Else only jobs that name it in their options.")


class WebhookOut(WebhookIn):
    name: str
    secret: str

    @staticmethod
    def resolve_secret(webhook: Webhook) -> str:
        return webhooks.signing_secret(webhook)


@router.get("", response=Page[WebhookOut])
def list_webhooks(request: HttpRequest, paging: Query[Paging]) -> Any:
    return paging.page(Webhook.objects.all(), "name")


@router.put("/{name}", response=WebhookOut)
def set_webhook(request: HttpRequest, name: str, body: WebhookIn) -> Any:
    """Allow an address. Jobs name it in their option `webhook`."""
    webhook = Webhook.objects.filter(name=name).first() or Webhook(name=name)
    webhook.url, webhook.every_job = body.url, body.every_job
    try:
        webhook.full_clean()
    except ValidationError as error:
        raise UsageError(" ".join(error.messages)) from None
    webhook.save()
    audit.record(user_of(request), webhook, "set")
    return webhook


@router.delete("/{name}", response={204: None})
def delete_webhook(request: HttpRequest, name: str) -> Any:
    webhook = get_object_or_404(Webhook, name=name)
    audit.record(user_of(request), webhook, "deleted")
    webhook.delete()
    return Status(204, None)
