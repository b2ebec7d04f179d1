"""Set by DATABASE_URL, REDIS_URL and SHOAL_* variables. The defaults suit one machine."""

import math
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from urllib.parse import urlsplit

import environ

from shoal.local.home import Home, read_json
from shoal.local.log_format import logging_config
from shoal.protocol import limits

env = environ.Env()
_home = Home.current()
# In a wheel, templates and static files are inside this package; in a checkout, beside it.
_here = Path(__file__).parent
_assets = _here if (_here / "templates").is_dir() else _here.parent


def _number(variable: str, default: float) -> float:
    """Not `env.float`, which drops letters and commas: it takes "1y" and "1,000" for 1."""
    text = env.str(variable, "") or str(default)
    with suppress(ValueError):
        if 0 <= float(text) < math.inf:
            return float(text)
    raise SystemExit(f"{variable} must be a plain number, 0 or more, not {text!r}")


# Django refuses to sign anything while this is empty.
SECRET_KEY = env.str("SHOAL_SECRET_KEY", "") or (read_json(_home.path / "secrets.json") or {}).get(
    "secret_key", ""
)
PUBLIC_URL = env.str("SHOAL_PUBLIC_URL", "http://127.0.0.1:8800").rstrip("/")
REDIS_URL = env.str("REDIS_URL", "redis://127.0.0.1:6379/0")
REQUEST_RATE = _number("SHOAL_REQUEST_RATE", limits.REQUEST_RATE) or math.inf
DEMO = env.bool("SHOAL_DEMO", False)
REPLICAS = env.int("SHOAL_REPLICAS", limits.REPLICAS)
REPAIR_AFTER = _number("SHOAL_REPAIR_AFTER", limits.REPAIR_AFTER)
# In days after a job's end.
KEEP_SCRATCH = _number("SHOAL_KEEP_SCRATCH", 7)
KEEP_LOGS = _number("SHOAL_KEEP_LOGS", 30)
KEEP_HISTORY = _number("SHOAL_KEEP_HISTORY", 90)
DEBUG = False
ALLOWED_HOSTS = [
    urlsplit(PUBLIC_URL).hostname,
    "127.0.0.1",
    "localhost",
    *env.list("SHOAL_ALLOWED_HOSTS", default=[]),
]

# With no limit, the write-ahead log stays as large as it has ever been.
_SET_UP_SQLITE = (
    f"PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL; PRAGMA journal_size_limit={4 * limits.MB}"
)
if env.str("DATABASE_URL", ""):
    DATABASES = {"default": env.db()}
    if not DATABASES["default"].get("ENGINE", "").endswith(("postgresql", "sqlite3")):
        raise SystemExit("DATABASE_URL must start with postgresql:// or sqlite://")
else:
    DATABASES = {
        "default": {"ENGINE": "django.db.backends.sqlite3", "NAME": _home.path / "shoal.sqlite3"}
    }
if DATABASES["default"]["ENGINE"].endswith("sqlite3"):
    DATABASES["default"]["OPTIONS"] = {
        "init_command": _SET_UP_SQLITE,
        "transaction_mode": "IMMEDIATE",
        "timeout": 20,
    }
else:
    # A process that freezes inside a transaction must not keep its locks from its successor.
    _frozen = f"-c idle_in_transaction_session_timeout={int(limits.LEADER_LEASE * 1000)}"
    DATABASES["default"]["ENGINE"] = "shoal_site.postgres"
    DATABASES["default"].setdefault("OPTIONS", {}).update(
        options=_frozen,
        connect_timeout=5,
        # Or a kept connection to a machine that has vanished would hang for a quarter of an hour.
        tcp_user_timeout=int(limits.TRANSFER_STALL * 1000),
        # By this, `shoal restore` knows a server's connection.
        fallback_application_name="shoal",
    )
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

INSTALLED_APPS = [
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "axes",
    "accounts",
    "cluster",
    "jobs",
    "dashboard",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "servestatic.middleware.ServeStaticMiddleware",
    "csp.middleware.CSPMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "dashboard.errors.RefusalMiddleware",
    "accounts.authentication.RoleMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "axes.middleware.AxesMiddleware",
]
ROOT_URLCONF = "shoal_site.urls"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_assets / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]
STATIC_URL = "/static/"
STATICFILES_DIRS = [_assets / "static"]
SERVESTATIC_USE_FINDERS = True
SERVESTATIC_USE_MANIFEST = False
DATA_UPLOAD_MAX_MEMORY_SIZE = limits.REQUEST
TIME_ZONE = "UTC"
USE_I18N = False

AUTH_USER_MODEL = "accounts.User"
AUTHENTICATION_BACKENDS = [
    "axes.backends.AxesStandaloneBackend",
    "django.contrib.auth.backends.ModelBackend",
    "sesame.backends.ModelBackend",
]
LOGIN_URL = "/sign-in/"
LOGIN_REDIRECT_URL = "/"
LOGOUT_REDIRECT_URL = LOGIN_URL
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("MinimumLength", "CommonPassword")
]
# By name alone: behind a proxy, or on one machine, all callers have the same address.
AXES_LOCKOUT_PARAMETERS = ["username"]
# The other two ask for HSTS over subdomains and in browsers' lists, which are not Shoal's to claim.
SILENCED_SYSTEM_CHECKS = ["axes.W006", "security.W005", "security.W021"]
AXES_FAILURE_LIMIT = limits.SIGN_IN_FAILURES
AXES_COOLOFF_TIME = timedelta(seconds=limits.SIGN_IN_PAUSE)
AXES_ENABLE_ADMIN = False
AXES_RESET_ON_SUCCESS = True
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False
AXES_LOCKOUT_TEMPLATE = "dashboard/locked_out.html"
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = PUBLIC_URL.startswith("https:")
SECURE_HSTS_SECONDS = 30 * 24 * 60 * 60 if SECURE_SSL_REDIRECT else 0
# Cookies ignore ports, so their names keep two clusters on one host apart.
SESSION_COOKIE_NAME = f"shoal-session-{urlsplit(PUBLIC_URL).port or 0}"
CSRF_COOKIE_NAME = f"shoal-csrf-{urlsplit(PUBLIC_URL).port or 0}"
CSRF_TRUSTED_ORIGINS = [PUBLIC_URL]
CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": ["'self'"],
        "img-src": ["'self'", "data:"],
        "form-action": ["'self'"],
        **{name: ["'none'"] for name in ("object-src", "base-uri", "frame-ancestors")},
    }
}
SESAME_ONE_TIME = True
SESAME_MAX_AGE = 24 * 60 * 60

CHANNEL_LAYERS = {
    "default": {
        "BACKEND": "channels_redis.pubsub.RedisPubSubChannelLayer",
        # redis-py's default time-out would break the subscriber's long reads.
        "CONFIG": {"hosts": [{"address": REDIS_URL, "socket_timeout": None}]},
    }
}

LOGGING = logging_config()
