"""`shoal setup`: make a cluster's database ready. It is safe to run before every start."""

import os
import sys

import django

django.setup()

from django.conf import settings  # noqa: E402
from django.contrib.auth.password_validation import validate_password  # noqa: E402
from django.core.exceptions import ValidationError  # noqa: E402
from django.core.management import call_command  # noqa: E402

from accounts import tokens  # noqa: E402
from accounts.models import Token, User  # noqa: E402
from cluster import schema  # noqa: E402
from shoal.local.home import Home  # noqa: E402

_SHORTEST_SECRET = 24
_TOKENS = {"SHOAL_JOIN_TOKEN": Token.Kind.JOIN, "SHOAL_TOKEN": Token.Kind.API}

given = {name: os.environ[name] for name in _TOKENS if os.environ.get(name)}
for name, secret in (given | {"SHOAL_SECRET_KEY": settings.SECRET_KEY}).items():
    if len(secret) < _SHORTEST_SECRET:
        sys.exit(f"error: set {name} to at least {_SHORTEST_SECRET} random characters")
Home.current().make()
schema.refuse_newer()
call_command("migrate", verbosity=0)
if not User.objects.filter(is_superuser=True).exists():
    password = os.environ.get("SHOAL_ADMIN_PASSWORD", "")
    try:
        validate_password(password)
    except ValidationError as error:
        sys.exit(f"error: set SHOAL_ADMIN_PASSWORD for the user admin. {' '.join(error.messages)}")
    User.objects.create_superuser("admin", password=password)
admin = User.objects.filter(is_superuser=True).earliest("pk")
for name, secret in given.items():
    tokens.adopt(admin, _TOKENS[name], "shoal setup", secret)
print("The database is ready.")
