from typing import Any

from django.contrib.auth.models import AbstractUser
from django.core.exceptions import ValidationError
from django.db import models


class Role(models.TextChoices):
    """Each may do all that the one before it may."""

    VIEWER = "viewer"
    SUBMITTER = "submitter"
    ADMIN = "admin"


class User(AbstractUser):
    role = models.CharField(max_length=16, choices=Role.choices, default=Role.VIEWER)

    def save(self, *args: Any, **kwargs: Any) -> None:
        """The role decides Django's own flags. A new superuser is an admin."""
        if self._state.adding and self.is_superuser:
            self.role = Role.ADMIN
        self.is_staff = self.is_superuser = self.role == Role.ADMIN
        super().save(*args, **kwargs)

    def has_role(self, role: Role) -> bool:
        return Role.values.index(self.role) >= Role.values.index(role)

    @property
    def can_submit(self) -> bool:
        return self.has_role(Role.SUBMITTER)


class Token(models.Model):
    """Only its digest is stored."""

    class Kind(models.TextChoices):
        API = "api"
        JOIN = "join"

    user = models.ForeignKey(User, models.CASCADE, related_name="tokens")
    kind = models.CharField(max_length=8, choices=Kind.choices, default=Kind.API)
    name = models.CharField(max_length=100)
    digest = models.CharField(max_length=64, unique=True, editable=False)
    created_at = models.DateTimeField(auto_now_add=True)
    # Set only on a token that has just been made.
    text = ""

    def __str__(self) -> str:
        return self.name

    def clean(self) -> None:
        if self.kind == Token.Kind.JOIN and self.user_id and not self.user.has_role(Role.ADMIN):
            raise ValidationError("a join token must belong to an admin")


class Secret(models.Model):
    name = models.CharField(primary_key=True, max_length=100)
    owner = models.ForeignKey(User, models.SET_NULL, null=True)
    encrypted = models.TextField()
    updated_at = models.DateTimeField(auto_now=True)

    def __str__(self) -> str:
        return self.name
