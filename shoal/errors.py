"""The errors that users catch."""


class Error(Exception):
    """Base of every error that Shoal raises."""


class UsageError(Error, ValueError):
    """A call, parameter or option cannot be used as given."""


class InputError(Error):
    """An input is missing, unreadable or has changed. Trying again would not help."""


class OutputError(Error):
    """An output exists already, or cannot be written where it was asked for."""


class TaskError(Error):
    """A task failed for good. The text has the user's traceback and the record."""


class JobError(Error):
    """The job has ended, so it can do no more work."""


class ReplacedError(JobError):
    """This driver was presumed dead, and another now runs its job."""


class ClusterError(Error):
    """The cluster cannot be started or reached, or it refused a call."""


class LockTimeoutError(Error, TimeoutError):
    """A lock did not become free within `wait`."""


class LockLostError(Error):
    """A lock has passed on while its holder still relied on it."""
