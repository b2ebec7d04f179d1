from django.contrib import admin
from django.contrib.auth.decorators import login_not_required
from django.urls import include, path
from sesame.views import LoginView

from shoal_site.api import api

urlpatterns = [
    path("api/v1/", api.urls),
    path("admin/", admin.site.urls),
    path("sign-in/link/", login_not_required(LoginView.as_view()), name="sign-in-link"),
    path("", include("dashboard.urls")),
]
