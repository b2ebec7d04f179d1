"""The pages for one's own password and tokens, and for secrets."""

from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.forms import PasswordChangeForm, SetPasswordForm
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_POST

from accounts import tokens, vault
from accounts.access import ForbiddenError, needs, user_of
from accounts.models import Role, Secret, Token
from dashboard.job_form import Field
from dashboard.listing import page_of
from shoal.errors import UsageError


@needs(Role.VIEWER)
@require_http_methods(["GET", "POST"])
def account(request: HttpRequest) -> HttpResponse:
    user = user_of(request)
    kind = PasswordChangeForm if user.has_usable_password() else SetPasswordForm
    form = kind(user, request.POST if request.method == "POST" else None)
    if form.is_valid():
        update_session_auth_hash(request, form.save())
        messages.success(request, "Your password is set.")
        return redirect("account")
    for field in form.fields.values():
        field.widget.attrs.pop("autofocus", None)
    context = {"form": form, "tokens": user.tokens.filter(kind=Token.Kind.API).order_by("id")}
    return render(request, "dashboard/account.html", context)


@needs(Role.VIEWER)
@require_POST
@never_cache
def new_token(request: HttpRequest) -> HttpResponse:
    kind = Token.Kind.JOIN if request.POST.get("kind") == "join" else Token.Kind.API
    token = tokens.issue(user_of(request), request.POST.get("name", "")[:100] or "unnamed", kind)
    return render(request, "dashboard/token.html", {"token": token})


@require_http_methods(["GET", "POST"])
def secret_list(request: HttpRequest) -> HttpResponse:
    name = Field("name", "Name", request.POST.get("name", "").strip(), placeholder="DATABASE_URL")
    if request.method == "POST":
        try:
            vault.store(user_of(request), name.value, request.POST.get("value", ""))
            messages.success(request, f"{name.value} is stored.")
            return redirect("secrets")
        except (UsageError, ForbiddenError) as error:
            name.error = str(error)
    page = page_of(request, Secret.objects.select_related("owner"), "name")
    return render(request, "dashboard/secrets.html", {"page": page, "name": name})
