"""Django's settings for tests that run in pytest's own process."""

from shoal_site.settings import *  # noqa: F403

SECRET_KEY = "only-for-tests"
# Nothing listens here, so a test never reaches a Redis that it did not start.
REDIS_URL = "redis://127.0.0.1:1/0"
CHANNEL_LAYERS = {"default": {"BACKEND": "channels.layers.InMemoryChannelLayer"}}
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
