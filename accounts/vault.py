"""Secrets for jobs, encrypted under a key that is derived from SHOAL_SECRET_KEY."""

import base64
import re

from cryptography.fernet import Fernet, InvalidToken
from django.db import transaction
from django.http import Http404
from django.utils.crypto import salted_hmac

from accounts import audit
from accounts.access import require_owner
from accounts.models import Secret, User
from shoal.errors import UsageError
from shoal.protocol import limits

_NAME = re.compile(r"[A-Za-z_]\w{0,99}", re.ASCII)


def derive_key(purpose: str) -> bytes:
    return salted_hmac("shoal.vault", purpose, algorithm="sha256").digest()


def _cipher() -> Fernet:
    return Fernet(base64.urlsafe_b64encode(derive_key("secrets")))


@transaction.atomic
def store(user: User, name: str, value: str) -> Secret:
    if not _NAME.fullmatch(name):
        raise UsageError(f"{name!r} cannot name an environment variable: use letters, digits, '_'")
    if not value or "\0" in value or len(value.encode()) > limits.SECRET:
        raise UsageError(f"a secret is text of 1 to {limits.SECRET:,} bytes")
    secret, _ = Secret.objects.get_or_create(name=name, defaults={"owner": user})
    require_owner(user, secret.owner_id, f"secret {name}")
    secret.encrypted = _cipher().encrypt(value.encode()).decode()
    secret.save()
    audit.record(user, secret, "set")
    return secret


@transaction.atomic
def delete(user: User, name: str) -> None:
    secret = Secret.objects.filter(name=name).first()
    if secret is None:
        raise Http404(f"there is no secret {name}")
    require_owner(user, secret.owner_id, f"secret {name}")
    audit.record(user, secret, "deleted")
    secret.delete()


def reveal(name: str) -> str:
    """For a job's own processes only. No page or public call returns a value."""
    encrypted = Secret.objects.filter(name=name).values_list("encrypted", flat=True).first()
    advice = f"store it with `shoal secret set {name}`"
    if encrypted is None:
        raise UsageError(f"there is no secret {name}; {advice}")
    try:
        return _cipher().decrypt(encrypted).decode()
    except InvalidToken:
        raise UsageError(f"secret {name} is from another SHOAL_SECRET_KEY; {advice}") from None
