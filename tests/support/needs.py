"""What a test needs from the machine. Where that is absent the test skips, but never in CI."""

import os

import pytest


def need(present, what):
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"this test needs {what}")
    return present
