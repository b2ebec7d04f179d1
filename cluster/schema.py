"""The database's format is its migrations. One that a later release has migrated is refused."""

import logging
import sys
import time
from pathlib import Path

from django.apps import apps
from django.db import OperationalError, connection
from django.db.migrations.recorder import MigrationRecorder

from cluster import presence

log = logging.getLogger(__name__)


def refuse_newer() -> None:
    """By file names, because importing the migrations would slow every start."""
    known = {
        (app.label, file.stem)
        for app in apps.get_app_configs()
        for file in Path(app.path).glob("migrations/*.py")
    }
    if unknown := MigrationRecorder(connection).applied_migrations().keys() - known:
        sys.exit(
            "error: the database was migrated by a newer release of Shoal "
            f"({'.'.join(min(unknown))}); upgrade this one, or restore a backup"
        )


def await_known() -> None:
    """For servers, which may start while the database is away."""
    while True:
        try:
            presence.enter()
            return refuse_newer()
        except OperationalError as error:
            log.warning("waiting for the database: %s", error)
        finally:
            connection.close()
        time.sleep(1)
