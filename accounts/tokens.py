"""Tokens are long and random, so a fast digest is enough to keep them."""

import hashlib
import secrets

from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.http import Http404

from accounts import audit
from accounts.access import require
from accounts.models import Role, Token, User
from shoal.errors import UsageError


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def adopt(user: User, kind: Token.Kind, name: str, token: str) -> None:
    """Make a token that was generated elsewhere stand for the user."""
    Token.objects.get_or_create(
        digest=_digest(token), defaults={"user": user, "kind": kind, "name": name}
    )


def user_for(token: str, kind: Token.Kind = Token.Kind.API) -> User | None:
    users = User.objects.filter(tokens__digest=_digest(token), tokens__kind=kind, is_active=True)
    if kind == Token.Kind.JOIN:
        # A node is given jobs' secrets, so the right to add one ends with the role.
        users = users.filter(role=Role.ADMIN)
    return users.first()


def mint(token: Token) -> Token:
    """Save a new token. Its `text` can be read only now."""
    token.text = f"shoal_{secrets.token_hex(32)}"
    token.digest = _digest(token.text)
    token.save()
    return token


def issue(caller: User, name: str, kind: Token.Kind, username: str | None = None) -> Token:
    user = User.objects.filter(username=username or caller.username).first()
    if user != caller or kind != Token.Kind.API:
        require(caller, Role.ADMIN)
    if user is None:
        raise Http404(f"there is no user {username}")
    token = Token(user=user, kind=kind, name=name)
    try:
        token.clean()
    except ValidationError as error:
        raise UsageError(" ".join(error.messages)) from None
    mint(token)
    audit.record(caller, token, f"made this {kind} token for {user}")
    return token


def visible_to(user: User) -> QuerySet[Token]:
    tokens = Token.objects.select_related("user")
    return tokens if user.has_role(Role.ADMIN) else tokens.filter(user=user)


def revoke(caller: User, token_id: int) -> None:
    token = visible_to(caller).filter(pk=token_id).first()
    if token is None:
        raise Http404(f"you have no token {token_id}")
    audit.record(caller, token, "revoked")
    token.delete()
