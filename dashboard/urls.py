from django.contrib.auth.views import LoginView, LogoutView
from django.urls import path
from django.views.generic import TemplateView

from accounts.access import needs
from accounts.models import Role
from dashboard.metrics import metrics

urlpatterns = [
    path("", TemplateView.as_view(template_name="base.html"), name="jobs"),
    path("metrics", metrics),
    path("sign-in/", LoginView.as_view(template_name="dashboard/sign_in.html"), name="sign-in"),
    path("sign-out/", needs(Role.VIEWER)(LogoutView.as_view()), name="sign-out"),
]
