"""A cluster that lasts for as long as any command or program uses it."""

import signal
import sys
import time

from shoal.errors import Error
from shoal.local.home import Home
from shoal.local.shape import Shape, storing_shape
from shoal.local.supervisor import running

home = Home.current()
signal.signal(signal.SIGTERM, lambda *_: sys.exit())
nodes, racks = storing_shape(home)
try:
    with running(home, Shape(nodes, racks=racks, port=0, temporary=True)) as cluster:
        # Kept until this process ends, so that a newcomer waits and then starts a new cluster.
        while not (unused := home.lock("users")):
            cluster.tend()
            time.sleep(0.1)
except Error as error:
    sys.exit(str(error))
