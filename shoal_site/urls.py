from django.contrib import admin
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import include, path
from sesame.views import LoginView

from accounts.access import needs
from accounts.models import Role
from dashboard import api_page
from shoal_site.api import api


@needs(Role.ADMIN)
def to_sign_in(request: HttpRequest) -> HttpResponse:
    """The admin has no sign-in form of its own: only an admin gets this far."""
    return redirect("admin:index")


urlpatterns = [
    path("api/v1/", api.urls),
    path("api/docs/", api_page.reference, {"api": api}),
    path("admin/login/", to_sign_in),
    path("admin/", admin.site.urls),
    path("sign-in/link/", login_not_required(LoginView.as_view()), name="sign-in-link"),
    path("", include("dashboard.urls")),
]
handler404 = "dashboard.errors.not_found"
