import psutil
import pytest

from shoal.local import machine
from shoal.protocol.limits import MB

V1 = "4:memory:/docker/a\n2:cpu,cpuacct:/docker/a\n0::/\n"


@pytest.fixture
def inside(tmp_path, monkeypatch):
    def enter(groups, files):
        for name, text in (files | ({"own": groups} if groups else {})).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        return machine.machine_slots(), machine.machine_memory()

    monkeypatch.setattr(machine, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(machine, "_GROUPS", tmp_path)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr("os.cpu_count", lambda: 64)
    return enter


@pytest.mark.parametrize(
    ("groups", "files"),
    [
        ("0::/\n", {"memory.max": f"{1000 * MB}\n", "cpu.max": "250000 100000\n"}),
        (
            "0::/a/b\n",
            {
                "a/memory.max": f"{1000 * MB}\n",
                "a/b/memory.max": f"{2000 * MB}\n",
                "a/cpu.max": "max 100000\n",
                "a/b/cpu.max": "300000 100000\n",
            },
        ),
        (
            V1,
            {
                "memory/memory.limit_in_bytes": f"{1000 * MB}\n",
                "cpu/cpu.cfs_quota_us": "300000\n",
                "cpu/cpu.cfs_period_us": "100000\n",
            },
        ),
    ],
)
def test_a_containers_limits_stand_for_the_machine(inside, groups, files):
    assert inside(groups, files) == (3, 700 * MB)


@pytest.mark.parametrize(
    ("groups", "files"),
    [
        (None, {}),
        ("0::/\n", {"memory.max": "max\n", "cpu.max": "max 100000\n"}),
        (
            V1,
            {
                "memory/memory.limit_in_bytes": "9223372036854771712\n",
                "cpu/cpu.cfs_quota_us": "-1\n",
                "cpu/cpu.cfs_period_us": "100000\n",
            },
        ),
    ],
)
def test_without_limits_it_is_the_whole_machine(inside, groups, files):
    assert inside(groups, files) == (64, int(psutil.virtual_memory().total * 0.7))
