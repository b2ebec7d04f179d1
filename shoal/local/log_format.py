"""How servers and nodes log: as lines of text, or of JSON with `SHOAL_LOG_FORMAT=json`."""

import os
from typing import Any


def logging_config() -> dict[str, Any]:
    formatter: dict[str, Any] = {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"}
    if os.environ.get("SHOAL_LOG_FORMAT", "").lower() == "json":
        formatter = {
            "()": "pythonjsonlogger.json.JsonFormatter",
            "fmt": "%(levelname)s %(name)s %(message)s",
            "rename_fields": {"levelname": "level", "name": "logger"},
            "timestamp": True,
        }
    levels = {"coordinator": "INFO", "shoal": "INFO", "django.request": "ERROR"}
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {"chosen": formatter},
        "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "chosen"}},
        "root": {"handlers": ["stderr"], "level": "WARNING"},
        "loggers": {name: {"level": level} for name, level in levels.items()},
    }
