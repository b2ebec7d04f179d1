"""A cap on another process's memory and time. Time is on the CPU, so load does not stretch it."""

import math
from contextlib import contextmanager

import psutil

from shoal.protocol import limits
from tests.support.needs import need


@contextmanager
def capped_web(cluster):
    need(psutil.LINUX, "Linux, to cap another process")
    web = psutil.Process(cluster.described["pids"]["web"])
    memory, seconds = web.memory_info().data + 512 * limits.MB, sum(web.cpu_times()[:2]) + 10
    web.rlimit(psutil.RLIMIT_DATA, (memory, psutil.RLIM_INFINITY))
    web.rlimit(psutil.RLIMIT_CPU, (math.ceil(seconds), psutil.RLIM_INFINITY))
    yield
    assert cluster.described["pids"]["web"] == web.pid
