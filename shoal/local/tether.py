"""Ties a process group's life to this process's, whatever ends this one."""

import subprocess

# The shell's input ends when this process closes it or dies. It needs no help from the tethered
# process, which may be frozen or deep in one long call.
_WATCH = 'read _; kill -s KILL -- "-$0" 2>/dev/null'


class Tether:
    def __init__(self, group: int) -> None:
        self._watcher = subprocess.Popen(
            ["/bin/sh", "-c", _WATCH, str(group)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def cut(self) -> None:
        """Kill whatever is left of the group."""
        assert self._watcher.stdin
        self._watcher.stdin.close()
        self._watcher.wait()
