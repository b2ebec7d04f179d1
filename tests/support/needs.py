"""What a test needs from the machine. Where that is absent the test skips, but never in CI."""

import os
import shutil
from pathlib import Path

import pytest


def need(present, what):
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"this test needs {what}")
    return present


def need_program(name):
    """From the path, or from where `.ci/run` installs conda-forge's programs."""
    own = Path(__file__).parents[2] / ".tools/conda/bin"
    return need(shutil.which(name) or shutil.which(name, path=own), name)
