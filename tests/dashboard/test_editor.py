import pytest

from jobs import code_files, definitions, submission
from jobs.definitions import Program
from jobs.models import Definition, Job

FILES = {"rates.csv": b"a,1\n"}
FIXED = "def main(sc): return 2"


@pytest.fixture
def job(admin_user):
    definitions.define(admin_user, Program("rates", "rates.py", "def main(sc): ...", files=FILES))
    return submission.submit(admin_user, definitions.find("rates"), {}, {})


@pytest.mark.parametrize("origin", ["definition=rates", "job={}"])
def test_an_edited_program_keeps_its_files(admin_client, job, origin):
    page, form = f"/submit/?{origin.format(job.id)}", {"source": FIXED, "name": "copy"}
    for button in ({}, {"store": ""}):
        assert admin_client.post(page, form | button).status_code == 302
    assert code_files.contents(job=Job.objects.get(name="copy")) == FILES
    assert code_files.contents(definition=Definition.objects.get(name="copy")) == FILES


def test_a_rerun_with_a_fixed_program_keeps_its_definitions_files(admin_user, job):
    again = submission.rerun(admin_user, job, resume=False, fixed=Program("", "rates.py", FIXED))
    assert list(code_files.payloads(again)) == list(FILES)
