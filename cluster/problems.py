"""Errors as RFC 9457 problem documents, alike for REST and internal calls."""

import json
from http import HTTPStatus

from django.db import InterfaceError, OperationalError
from django.http import Http404

from accounts.access import ForbiddenError, SignInError
from shoal.errors import Error, JobError, ReplacedError

CONTENT_TYPE = "application/problem+json"


class RefusalError(Error):
    """A refusal that has an HTTP status of its own."""

    def __init__(self, status: int, detail: str) -> None:
        super().__init__(detail)
        self.status = status


def status_and_detail(error: Exception) -> tuple[int, str]:
    match error:
        case RefusalError():
            return error.status, str(error)
        case SignInError():
            return 401, str(error)
        case ForbiddenError():
            return 403, str(error)
        case Http404():
            return 404, str(error)
        case ReplacedError():
            return 412, str(error)
        case JobError():
            return 410, str(error)
        case OperationalError() | InterfaceError():
            return 503, "the database is not answering"
        case _:
            return 400, str(error)


def document(status: int, detail: str) -> str:
    title = HTTPStatus(status).phrase
    return json.dumps({"type": "about:blank", "title": title, "status": status, "detail": detail})
