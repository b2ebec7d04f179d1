"""Tokens are long and random, so a fast digest is enough to keep them."""

import hashlib

from accounts.models import Token, User


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def adopt(user: User, kind: Token.Kind, name: str, token: str) -> None:
    """Make a token that was generated elsewhere stand for the user."""
    Token.objects.get_or_create(
        digest=_digest(token), defaults={"user": user, "kind": kind, "name": name}
    )


def user_for(token: str, kind: Token.Kind = Token.Kind.API) -> User | None:
    users = User.objects.filter(tokens__digest=_digest(token), tokens__kind=kind, is_active=True)
    return users.first()
