import pytest

from shoal.cli import following
from shoal.client.http import Connection

ENDLESS = {"source": "import threading\ndef main(sc): threading.Event().wait()"}


@pytest.mark.parametrize("arrives", [True, False])
def test_ctrl_c_during_the_submit_leaves_no_job_running(cluster, arrives):
    name = f"interrupted-{arrives}"

    class Interrupted(Connection):
        interrupted = False

        def rest(self, *arguments, **keywords):
            if self.interrupted:
                return super().rest(*arguments, **keywords)
            self.interrupted = True
            if arrives:
                super().rest(*arguments, **keywords)
            raise KeyboardInterrupt

    connection = Interrupted(cluster.url, cluster.token)
    with pytest.raises(KeyboardInterrupt):
        following.start(connection, "/jobs", ENDLESS | {"name": name}, as_json=False, detach=False)
    connection.close()
    assert [job["state"] for job in cluster.get("/jobs", q=name)["items"]] == ["cancelled"]
