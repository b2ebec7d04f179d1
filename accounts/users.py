"""Make and change users."""

from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db import transaction

from accounts import audit
from accounts.models import Role, User
from shoal.errors import UsageError


@transaction.atomic
def save(admin: User, username: str, role: Role, active: bool, password: str | None) -> User:
    user = User.objects.filter(username=username).first() or User(username=username, password="!")
    if user == admin and (role != Role.ADMIN or not active):
        raise UsageError("an admin cannot give up their own role; another admin can take it away")
    user.role, user.is_active = role, active
    try:
        user.full_clean()
        if password is not None:
            validate_password(password, user)
            user.set_password(password)
    except ValidationError as error:
        raise UsageError(" ".join(error.messages)) from None
    user.save()
    audit.record(admin, user, f"role {role}" + ("" if active else ", inactive"))
    return user
