"""A Redis of a test's own, which keeps its streams when it is killed."""

import subprocess
from contextlib import suppress

import redis

from shoal.local.redis_server import _binary
from tests.support.postgres import free_port
from tests.support.waiting import until


class SourceRedis:
    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self.client = redis.Redis.from_url(self.url)
        self.start()

    def start(self):
        options = ["--bind", "127.0.0.1", "--port", self.port, "--appendonly", "yes", "--save", ""]
        command = [str(part) for part in (_binary(), *options)]
        self.process = subprocess.Popen(command, cwd=self.folder, stdout=subprocess.DEVNULL)
        until(self._answers)

    def _answers(self):
        with suppress(redis.RedisError):
            return self.client.ping()

    def add(self, key, *entries):
        pipeline = self.client.pipeline()
        for fields in entries:
            pipeline.xadd(key, fields)
        pipeline.execute()

    def stop(self):
        self.process.kill()
        self.process.wait()
