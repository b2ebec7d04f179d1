"""Find the caller, by bearer token or session cookie, and apply the role rules."""

from importlib import import_module
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.contrib import auth
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.deprecation import MiddlewareMixin
from ninja.security import HttpBearer, SessionAuth
from starlette.requests import HTTPConnection

from accounts import tokens
from accounts.access import ForbiddenError, SignInError, require, role_for, user_of
from accounts.models import Role, User


class BearerToken(HttpBearer):
    def __init__(self, role: Role | None) -> None:
        super().__init__()
        self.role = role

    def authenticate(self, request: HttpRequest, token: str) -> User:
        if (user := tokens.user_for(token)) is None:
            raise SignInError
        request.user = user
        return require(user, self.role or role_for(request.method))


class SessionCookie(SessionAuth):
    def __init__(self, role: Role | None) -> None:
        super().__init__()
        self.role = role

    def __call__(self, request: HttpRequest) -> User | None:
        """Django Ninja checks the CSRF token, which only a caller with a session can have."""
        if request.user.is_authenticated and super().__call__(request):
            return require(user_of(request), self.role or role_for(request.method))
        return None


def signed_in(role: Role | None = None) -> list[Any]:
    """For a REST route's `auth`."""
    return [BearerToken(role), SessionCookie(role)]


class RoleMiddleware(MiddlewareMixin):
    """Guards every page that is not marked `login_not_required`."""

    def process_view(self, request: HttpRequest, view: Any, *_: Any) -> HttpResponse | None:
        rest = request.path.startswith("/api/v1/") and not hasattr(view, "role")
        if rest or not getattr(view, "login_required", True):
            return None
        if header := request.headers.get("Authorization", "").partition("Bearer ")[2]:
            if (user := tokens.user_for(header)) is None:
                return _no_token()
            request.user = user
        if not request.user.is_authenticated:
            if request.path.startswith(("/api/v1/", "/metrics")):
                return _no_token()
            return redirect_to_login(request.get_full_path())
        usual = Role.ADMIN if request.path.startswith("/admin/") else role_for(request.method)
        try:
            require(user_of(request), getattr(view, "role", usual))
        except ForbiddenError as error:
            return render(request, "403.html", {"exception": error}, status=403)
        return None


def _no_token() -> HttpResponse:
    return HttpResponse(str(SignInError()), status=401, content_type="text/plain")


def authorise(connection: HTTPConnection, role: Role | None = None) -> User:
    """The same rules for websockets and plain ASGI routes. It reads the database.

    Browsers send cookies for any site's page, so there a cookie that would write, or open a
    websocket, counts only if the Origin is this server, port and all.
    """
    headers, method = connection.headers, connection.scope.get("method")
    user: Any = None
    if token := headers.get("Authorization", "").partition("Bearer ")[2]:
        user = tokens.user_for(token)
    elif key := connection.cookies.get(settings.SESSION_COOKIE_NAME):
        origin = headers.get("Origin", "")
        own = origin == settings.PUBLIC_URL or urlsplit(origin).netloc == headers.get("Host")
        if role_for(method) != Role.VIEWER and not own:
            raise ForbiddenError("this call came from another site's page")
        request = HttpRequest()
        request.session = import_module(settings.SESSION_ENGINE).SessionStore(key)
        user = auth.get_user(request)
    if not isinstance(user, User):
        raise SignInError
    return require(user, role or role_for(method or "GET"))
