"""Wait on conditions, not on sleeps."""

import time


def until(condition, seconds=60):
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s: {condition}"
        time.sleep(0.03)
    return value


class Gate:
    """Lets a test hold tasks or drivers at one point, through files."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()

    def hold(self, name="task"):
        """In the task: note the arrival, and wait until the gate opens."""
        (self.folder / f"arrived-{name}-{time.time_ns()}").touch()
        until((self.folder / "open").exists, 120)

    def arrivals(self):
        return len(list(self.folder.glob("arrived-*")))

    def wait_for(self, count=1):
        until(lambda: self.arrivals() >= count)

    def open(self):
        (self.folder / "open").touch()
