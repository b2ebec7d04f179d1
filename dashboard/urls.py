from django.conf import settings
from django.contrib.auth.views import LoginView, LogoutView
from django.urls import path
from django.views.decorators.http import require_safe
from django.views.generic import TemplateView

from accounts.access import needs
from accounts.models import Role
from dashboard import (
    account_pages,
    coordination,
    file_pages,
    job_pages,
    schedule_pages,
    submit_pages,
)
from dashboard.metrics import metrics

_cluster = TemplateView.as_view(
    template_name="dashboard/cluster.html", extra_context={"demo": settings.DEMO}
)
_sql = TemplateView.as_view(template_name="dashboard/sql.html")

urlpatterns = [
    *coordination.urlpatterns,
    path("", job_pages.job_list, name="jobs"),
    path("jobs/<str:job_id>/", job_pages.job_page, name="job"),
    path("submit/", submit_pages.submit, name="submit"),
    path("submit/parameters/", submit_pages.parameters),
    path("definitions/", submit_pages.definition_list, name="definitions"),
    path("definitions/<str:name>/", submit_pages.definition_page, name="definition"),
    path("schedule/", schedule_pages.schedule_form, name="new-schedule"),
    path("schedules/", schedule_pages.schedule_list, name="schedules"),
    path("schedules/<str:name>/", schedule_pages.schedule_page, name="schedule"),
    path("schedules/<str:name>/edit/", schedule_pages.schedule_form, name="edit-schedule"),
    path("files/", file_pages.browse),
    path("files/<path:path>", file_pages.browse),
    path("sql/", require_safe(_sql), name="sql"),
    path("cluster/", require_safe(_cluster), name="cluster"),
    path("secrets/", account_pages.secret_list, name="secrets"),
    path("account/", account_pages.account, name="account"),
    path("account/tokens/", account_pages.new_token, name="new-token"),
    path("metrics", metrics),
    path("sign-in/", LoginView.as_view(template_name="dashboard/sign_in.html"), name="sign-in"),
    path("sign-out/", needs(Role.VIEWER)(LogoutView.as_view()), name="sign-out"),
]
