import pytest

from accounts.models import Role, User


@pytest.fixture
def users(db):
    return {role: User.objects.create_user(role, password="right one", role=role) for role in Role}
