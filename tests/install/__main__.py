"""`python -m tests.install`: from a wheel and from a git URL, outside the checkout, not as root."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import httpx

from tests.support.clusters import environment_for
from tests.support.waiting import until

ROOT = Path(__file__).parents[2]
UV = ROOT / ".tools/uv/bin/uv"
IS_ROOT = os.geteuid() == 0
USER = {"user": "nobody", "group": "nogroup", "extra_groups": []} if IS_ROOT else {}
# Root's own Python may be where no one else can read it.
PYTHON = "/usr/bin/python3" if IS_ROOT else sys.executable

# The user's own modules have the names of Shoal's Django apps.
OWN_FILES = {
    "jobs.py": "def shout(word):\n    return word.upper()\n",
    "cluster.py": "raise SystemExit('the cluster.py of the user was imported')\n",
    "dashboard.py": "raise SystemExit('the dashboard.py of the user was imported')\n",
    "words.txt": "a b a\n",
    "mine.py": "import jobs\ndef main(sc):\n"
    "    return sc.parallelize('ab').map(jobs.shout).collect()\n",
}


def install(requirement, place):
    subprocess.run([UV, "venv", "-q", "-p", PYTHON, place], check=True)
    command = [UV, "pip", "install", "-q", "--compile-bytecode", "-p", place, requirement]
    subprocess.run(command, check=True, cwd=place)
    return place / "bin/shoal"


def check(shoal, work):
    work.mkdir()
    for name, text in OWN_FILES.items():
        (work / name).write_text(text)
    if IS_ROOT:
        shutil.chown(work, "nobody")
    # With no Redis on the path, the one that comes with the install must do.
    environment = environment_for(work / "home", HOME=str(work), PATH=str(shoal.parent))
    as_user = {"cwd": work, "env": environment, "text": True, **USER}

    def run(*words):
        return json.loads(subprocess.check_output([shoal, "run", *words, "--json"], **as_user))

    assert run("wordcount", "input=words.txt") == [["a", 2], ["b", 1]]
    with (work / "up.txt").open("w") as output:
        up = subprocess.Popen([shoal, "up", "--port", "0"], stdout=output, **as_user)
    try:
        link = until(lambda: re.search(r"http\S+=\S+\n", (work / "up.txt").read_text()))[0].strip()
        assert run("mine.py") == ["A", "B"]
        check_pages(link)
    finally:
        up.terminate()
        up.wait()


def check_pages(link):
    with httpx.Client(follow_redirects=True) as browser:
        home = browser.get(link).raise_for_status()
        job = re.search(r"/jobs/[0-9a-f]{10}/", home.text)[0]
        for path in ("/", job, "/cluster/", "/admin/"):
            page = browser.get(home.url.join(path)).raise_for_status()
            assert page.url.path == path, f"{path} led to {page.url}"
            assets = re.findall(r'(?:href|src)="(/static/[^"]+)"', page.text)
            assert any(".css" in asset for asset in assets), f"{path} has no style sheet"
            for asset in assets:
                browser.get(page.url.join(asset)).raise_for_status()


with tempfile.TemporaryDirectory() as temporary:
    folder = Path(temporary)
    folder.chmod(0o755)
    subprocess.run([UV, "build", "-q", "--wheel", "-o", folder, ROOT], check=True)
    sources = {"wheel": next(folder.glob("*.whl")), "git": f"git+{ROOT.as_uri()}"}
    for way, requirement in sources.items():
        check(install(requirement, folder / way), folder / f"{way}-work")
        print(f"installed from {way}: jobs run, and pages and admin are styled")
