"""REST for users, tokens, secrets and the audit log."""

from datetime import datetime
from typing import Annotated, Any

from django.conf import settings
from django.contrib.admin.models import LogEntry
from django.http import HttpRequest
from django.urls import reverse
from ninja import Field, Query, Router, Schema, Status
from sesame.utils import get_query_string

from accounts import tokens, users, vault
from accounts.access import user_of
from accounts.authentication import signed_in
from accounts.models import Role, Secret, Token, User
from cluster.paging import Page, Paging

router = Router(tags=["accounts"])
_anyone, _admin = signed_in(Role.VIEWER), signed_in(Role.ADMIN)


class UserIn(Schema):
    role: Role
    is_active: bool = True
    password: str | None = None


class UserOut(Schema):
    username: str
    role: Role
    is_active: bool


class Link(Schema):
    url: str


class TokenIn(Schema):
    name: Annotated[str, Field(min_length=1, max_length=100)]
    kind: Token.Kind = Token.Kind.API
    user: str | None = Field(None, description="An admin may make one for another user.")


class TokenOut(Schema):
    id: int
    name: str
    kind: Token.Kind
    user: str = Field(alias="user.username")
    created_at: datetime


class NewToken(TokenOut):
    token: str = Field(alias="text", description="Shown only this once.")


class SecretIn(Schema):
    value: str


class SecretOut(Schema):
    name: str
    owner: str | None = Field(None, alias="owner.username")
    updated_at: datetime


class AuditOut(Schema):
    at: datetime = Field(alias="action_time")
    user: str = Field(alias="user.username")
    object: str = Field(alias="object_repr")
    what: str = Field(alias="get_change_message")


@router.get("/me", response=UserOut)
def get_me(request: HttpRequest) -> Any:
    return user_of(request)


@router.post("/me/link", response=Link, auth=_anyone)
def make_link(request: HttpRequest) -> Any:
    """A link that signs the caller in to the pages, once."""
    query = get_query_string(user_of(request))
    return {"url": settings.PUBLIC_URL + reverse("sign-in-link") + query}


@router.get("/users", response=Page[UserOut], auth=_admin)
def list_users(request: HttpRequest, paging: Query[Paging]) -> Any:
    return paging.page(User.objects.all(), "username")


@router.put("/users/{username}", response=UserOut, auth=_admin)
def set_user(request: HttpRequest, username: str, body: UserIn) -> Any:
    return users.save(user_of(request), username, body.role, body.is_active, body.password)


@router.get("/tokens", response=Page[TokenOut])
def list_tokens(request: HttpRequest, paging: Query[Paging]) -> Any:
    """The caller's own; for an admin, all."""
    return paging.page(tokens.visible_to(user_of(request)), "id")


@router.post("/tokens", response={201: NewToken}, auth=_anyone)
def issue_token(request: HttpRequest, body: TokenIn) -> Any:
    """An API token has its user's role. Only an admin may make a join token."""
    return Status(201, tokens.issue(user_of(request), body.name, body.kind, body.user))


@router.delete("/tokens/{token_id}", response={204: None}, auth=_anyone)
def revoke_token(request: HttpRequest, token_id: int) -> Any:
    tokens.revoke(user_of(request), token_id)
    return Status(204, None)


@router.get("/secrets", response=Page[SecretOut])
def list_secrets(request: HttpRequest, paging: Query[Paging]) -> Any:
    """Their names. No call returns a value."""
    return paging.page(Secret.objects.select_related("owner"), "name")


@router.put("/secrets/{name}", response=SecretOut)
def set_secret(request: HttpRequest, name: str, body: SecretIn) -> Any:
    return vault.store(user_of(request), name, body.value)


@router.delete("/secrets/{name}", response={204: None})
def delete_secret(request: HttpRequest, name: str) -> Any:
    vault.delete(user_of(request), name)
    return Status(204, None)


@router.get("/audit", response=Page[AuditOut], auth=_admin)
def list_audit(request: HttpRequest, paging: Query[Paging]) -> Any:
    """Who changed what, the latest first."""
    return paging.page(LogEntry.objects.select_related("user"), "-id")
