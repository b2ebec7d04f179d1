import shutil
import subprocess
import sys

from tests.support import postgres
from tests.support.namespaces import can_make_namespaces
from tests.support.needs import need


def test_a_short_storm_changes_no_answer(pytestconfig):
    need(can_make_namespaces(), "root, iproute2 and nftables, for network namespaces")
    need(postgres.programs() and shutil.which("redis-server"), "PostgreSQL and Redis")
    command = [sys.executable, "-m", "tests.chaos", "3"]
    chaos = subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, text=True)
    assert chaos.returncode == 0, chaos.stdout + chaos.stderr
