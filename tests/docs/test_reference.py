"""The manual's lists and links are true."""

import re

import pytest
from typer.main import get_command

import shoal
from shoal.cli import app
from shoal.context.connection import ConnectedContext
from shoal.protocol.options import Options
from tests.docs.pages import PAGES, ROOT, names_in, rows, text_of

JOB_FLAGS = {f"--{name.replace('_', '-')}" for name in Options.__struct_fields__}
# Shoal's own processes set these for one another.
INTERNAL = {"SHOAL_COORDINATOR_NAME", "SHOAL_DEMO", "SHOAL_NODE"}
PACKAGES = ("shoal", "shoal_site", "accounts", "cluster", "coordinator", "dashboard", "jobs")


def flags_by_command(command, name):
    if hasattr(command, "commands"):
        for word, inner in command.commands.items():
            yield from flags_by_command(inner, f"{name} {word}")
    else:
        yield name, {opt for param in command.params for opt in param.opts if opt.startswith("--")}


def test_every_command_is_listed_with_its_flags():
    listed = {}
    for usage, flags, *_ in rows("commands.md"):
        if name := re.match(r" `(shoal( [a-z]+)+)", usage):
            shared = JOB_FLAGS if "job options" in flags else set()
            listed[name[1]] = set(re.findall(r"--[a-z-]+", flags)) | shared
    assert listed == dict(flags_by_command(get_command(app), "shoal"))


def test_every_bundled_example_is_listed():
    examples = {path.stem for path in ROOT.glob("shoal/examples/[!_]*.py")}
    assert names_in("commands.md", "Jobs") - {"shoal"} == examples


def test_every_setting_is_listed():
    source = "".join(path.read_text() for name in PACKAGES for path in (ROOT / name).rglob("*.py"))
    read = set(re.findall(r'"(SHOAL_[A-Z_]+|DATABASE_URL|REDIS_URL)"', source))
    assert names_in("commands.md", "Settings") == read - INTERNAL


def test_every_job_option_is_listed():
    assert names_in("python.md", "Options") == set(Options.__struct_fields__)


def test_all_that_a_context_has_is_listed():
    public = {name for name in dir(ConnectedContext) if not name.startswith("_")}
    assert names_in("python.md", "The context") == public


def test_every_error_is_listed():
    errors = {f"shoal.{name}" for name in shoal.__all__ if name.endswith("Error")}
    assert names_in("python.md", "Errors") == errors


def anchors(path):
    headings = re.findall(r"(?m)^#+ (.*)", re.sub(r"\]\(.*?\)", "", path.read_text()))
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    broken = []
    for name, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", text_of(page)):
        target = PAGES[page].parent / (name or page)
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{name}#{anchor}")
    assert broken == []
