"""Webhooks in the admin. Jobs, definitions and schedules have pages of their own."""

from django.contrib import admin

from accounts.admin import ReadOnly
from jobs import webhooks
from jobs.models import Notice, Webhook


@admin.register(Webhook)
class WebhookAdmin(admin.ModelAdmin):  # type: ignore[type-arg]
    list_display = ("name", "url", "every_job")
    fields = (*list_display, "signing_secret")
    readonly_fields = ("signing_secret",)

    def signing_secret(self, webhook: Webhook) -> str:
        return webhooks.signing_secret(webhook) if webhook.pk else "Shown once it is saved."


@admin.register(Notice)
class NoticeAdmin(ReadOnly):
    list_display = ("job", "webhook", "tries", "outcome", "next_try")
    list_filter = ("webhook",)

    def has_delete_permission(self, *arguments: object, **keywords: object) -> bool:
        """Deleting a webhook deletes its notices."""
        return True
