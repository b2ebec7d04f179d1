"""Schemathesis against every REST operation. `FUZZ_EXAMPLES=100` makes a long run of it."""

import os
import subprocess
import sys
from pathlib import Path


def test_no_request_gets_a_server_error(start_cluster, tmp_path):
    cluster = start_cluster("--nodes", 1)
    job = cluster.run("def main(sc): return sc.range(4).collect()")["id"]
    cluster.api.post("/definitions", json={"name": "it", "source": "def main(sc): pass"})
    cluster.api.put("/schedules/it", json={"cron": "0 0 1 1 *"})
    cluster.api.put("/files/it", content=b"text")
    # So that calls get past looking up what they name.
    known = {"job_id": job, "name": "it", "path": "it", "attempt_id": f"{job}-1.0.1"}
    pinned = tmp_path / "pinned.toml"
    pinned.write_text("[parameters]\n" + "".join(f'{k} = "{v}"\n' for k, v in known.items()))
    examples = int(os.environ.get("FUZZ_EXAMPLES", 0))
    for settings in [["--config-file", pinned], *[[]] * bool(examples)]:
        done = subprocess.run(
            [
                *(Path(sys.executable).with_name("schemathesis"), *settings, "run"),
                *(f"{cluster.url}/api/v1/openapi.json", "--checks", "not_a_server_error"),
                *("-H", f"Authorization: Bearer {cluster.token}", "--seed", "1", "--no-shrink"),
                *("--phases", "coverage,fuzzing" if examples else "fuzzing"),
                *("--max-examples", str(examples or 3), "--request-timeout", "90"),
                # Revoking the token would end the test, and a webhook's address must be loopback.
                *("--exclude-operation-id-regex", "revoke_token|set_webhook"),
            ],
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )
        print(done.stdout[-12000:], done.stderr[-2000:])
        assert done.returncode == 0
        assert "Traceback" not in (cluster.home / "logs" / "web.log").read_text()
