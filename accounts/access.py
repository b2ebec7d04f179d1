"""Who may do what. Pages, REST and websockets all ask here.

A route gets the rule by default: reading needs a viewer, and anything else a submitter.
"""

from collections.abc import Callable
from typing import Any, TypeVar

from django.http import HttpRequest

from accounts.models import Role, User
from shoal.errors import Error

View = TypeVar("View", bound=Callable[..., Any])

_READING = ("GET", "HEAD", "OPTIONS")


class ForbiddenError(Error):
    """The user is known, but may not do this."""


class SignInError(Error):
    """No one is signed in."""

    def __init__(self) -> None:
        super().__init__("sign in with the header `Authorization: Bearer TOKEN`")


def role_for(method: str | None) -> Role:
    return Role.VIEWER if method in _READING else Role.SUBMITTER


def require(user: User, role: Role) -> User:
    if not user.has_role(role):
        raise ForbiddenError(f"this needs the role {role}, and {user} has the role {user.role}")
    return user


def may_steer(user: User, owner_id: int | None) -> bool:
    return user.has_role(Role.SUBMITTER if user.pk == owner_id else Role.ADMIN)


def require_owner(user: User, owner_id: int | None, what: str) -> None:
    if not may_steer(user, owner_id):
        raise ForbiddenError(f"{what} is another user's; only its owner or an admin may do this")


def needs(role: Role) -> Callable[[View], View]:
    """Give a page another role than the default. REST routes take `auth=signed_in(role)`."""

    def mark(view: View) -> View:
        view.role = role  # type: ignore[attr-defined]
        return view

    return mark


def user_of(request: HttpRequest) -> User:
    """The caller of a page or REST route that needs sign-in."""
    assert isinstance(request.user, User)
    return request.user
