"""Users, tokens and the audit log in the admin."""

from typing import Any

from django.contrib import admin
from django.contrib.admin.models import LogEntry
from django.contrib.auth import admin as auth_admin
from django.contrib.auth.models import Group
from django.http import HttpRequest
from django.shortcuts import render

from accounts import tokens
from accounts.models import Token, User

admin.site.site_header = admin.site.site_title = "Shoal"
admin.site.index_title = "Admin"
# Roles take the place of groups and permissions.
admin.site.unregister(Group)


class ChangeOnly(admin.ModelAdmin):  # type: ignore[type-arg]
    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


class ReadOnly(ChangeOnly):
    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


@admin.register(User)
class UserAdmin(auth_admin.UserAdmin):  # type: ignore[type-arg]
    """A user is made inactive rather than deleted, which would delete their audit trail."""

    list_display = ("username", "role", "is_active", "last_login")
    list_filter = ("role", "is_active")
    fieldsets = ((None, {"fields": ("username", "password", "role", "is_active")}),)
    add_fieldsets = (
        (None, {"fields": ("username", "role", "usable_password", "password1", "password2")}),
    )

    def get_readonly_fields(self, request: HttpRequest, user: User | None = None) -> list[str]:
        """So that the last admin cannot lock everyone out."""
        return ["role", "is_active"] if user == request.user else []

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


@admin.register(Token)
class TokenAdmin(admin.ModelAdmin):  # type: ignore[type-arg]
    list_display = ("name", "kind", "user", "created_at")
    list_filter = ("kind",)
    fields = ("name", "kind", "user")

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def response_add(self, request: HttpRequest, obj: Token, post_url_continue: Any = None) -> Any:
        return render(request, "dashboard/token.html", {"token": obj})

    def save_model(self, request: HttpRequest, token: Token, form: Any, change: bool) -> None:
        tokens.mint(token)


@admin.register(LogEntry)
class AuditAdmin(ReadOnly):
    list_display = ("action_time", "user", "content_type", "object_repr", "what")
    list_display_links = None
    list_filter = ("user",)
    search_fields = ("object_repr", "change_message")

    def what(self, entry: LogEntry) -> str:
        return entry.get_change_message() or entry.get_action_flag_display()
