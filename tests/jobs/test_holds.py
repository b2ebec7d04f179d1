import pytest
from django.utils import timezone

from jobs import holds
from jobs.models import Job
from shoal.errors import JobError
from shoal.protocol import files


def test_an_ended_job_reads_stored_files_only_while_its_owner_may(django_user_model):
    owner = django_user_model.objects.create(username="owner")
    for state in ("running", "failed"):
        now = timezone.now()
        Job.objects.create(id=state, state=state, owner=owner, seed=0, created_at=now, began_at=now)
    holds.check_job("failed", files.Stat("a"))
    django_user_model.objects.update(is_active=False)
    holds.check_job("running", files.Remove("a"))
    for job in ("failed", "pruned"):
        with pytest.raises(JobError):
            holds.check_job(job, files.Stat("a"))
