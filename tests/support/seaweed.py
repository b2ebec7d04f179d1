"""A private S3 server: SeaweedFS, on loopback."""

import json
import subprocess

import s3fs

from tests.support.needs import need_program
from tests.support.postgres import free_port
from tests.support.waiting import until


class Seaweed:
    def __init__(self, folder):
        keys = {"accessKey": "tests", "secretKey": "only-for-tests"}
        identity = {"name": "tests", "credentials": [keys], "actions": ["Admin", "Read", "Write"]}
        (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        ports = set()
        while len(ports) < 8:
            ports.add(free_port())
        parts = ("master", "volume", "filer", "s3")
        options = {f"{part}.port{kind}": ports.pop() for part in parts for kind in ("", ".grpc")}
        options |= {"ip": "127.0.0.1", "ip.bind": "127.0.0.1", "master.telemetry": "false"}
        options |= {"s3": "true", "s3.config": "s3.json", "s3.port.iceberg": 0, "dir": folder}
        options |= {"s3.localSocket": "s3.sock", "filer.localSocket": "filer.sock"}
        options |= {"master.volumeSizeLimitMB": 64, "volume.max": 100}
        command = [need_program("weed"), "server", *(f"-{k}={v}" for k, v in options.items())]
        self.log = folder / "log"
        with self.log.open("wb") as log:
            self.process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
        endpoint = f"http://127.0.0.1:{options['s3.port']}"
        self.environment = {
            "AWS_ENDPOINT_URL": endpoint,
            "AWS_ACCESS_KEY_ID": keys["accessKey"],
            "AWS_SECRET_ACCESS_KEY": keys["secretKey"],
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def client(self):
        """Call it with `environment` set. It waits until the bucket `data` can be written."""
        system = s3fs.S3FileSystem(use_listings_cache=False)

        def ready():
            assert self.process.poll() is None, self.log.read_text()
            return "Start Seaweed S3 API Server" in self.log.read_text()

        until(ready, 120)
        system.mkdir("data")
        return system

    def stop(self):
        self.process.kill()
        self.process.wait()
