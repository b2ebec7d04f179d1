"""Who changed what. It is the admin's own log, so changes made there and by REST read as one."""

from django.contrib.admin.models import CHANGE, LogEntry
from django.db.models import Model

from accounts.models import User


def record(user: User, changed: Model, what: str) -> None:
    LogEntry.objects.log_actions(user.pk, [changed], CHANGE, what)
