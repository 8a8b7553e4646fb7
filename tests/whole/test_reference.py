"""docs/reference.md lists the whole public surface, and the command line explains itself."""

import inspect
import re
import subprocess
import sys
import tomllib
from dataclasses import fields
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

import budgetui
from budgetui.cli import COMMANDS, main
from budgetui.limits import Limits
from budgetui.server.api import api

ROOT = Path(__file__).parents[2]
REFERENCE = (ROOT / "docs" / "reference.md").read_text()
NAMED = set(re.findall(r"`([^`\n]+)`", REFERENCE))


def test_python_names():
    methods = [
        name
        for kind in (budgetui.Recorder, budgetui.ProfileClient)
        for name, _ in inspect.getmembers(kind)
        if not name.startswith("_")
    ]
    assert {*budgetui.__all__, *methods} - NAMED == set()


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_is_listed_with_its_options_and_explains_each(name):
    command = main.get_command(click.Context(main), name)
    options = [each for each in command.params if isinstance(each, click.Option)]
    [row] = re.findall(rf"^\| `{name}[ `].*\|$", REFERENCE.partition("## Commands")[2], re.MULTILINE)
    flags = {flag for each in options for flag in (*each.opts, *each.secondary_opts)}
    assert set(re.findall(r"`(--[\w-]+)`", row)) == flags
    assert [each.name for each in options if not each.help] == []


def test_routes_with_their_parameters():
    written = (re.fullmatch(r"([A-Z]+) (/[^?]*)\??(.*)", text) for text in NAMED)
    listed = {(each[1], each[2]): set(re.findall(r"(\w+)=", each[3])) for each in written if each}
    routes = {
        (method.upper(), path.removeprefix("/api/v1")): {
            each["name"] for each in operation["parameters"] if each["in"] == "query"
        }
        for path, methods in api.get_openapi_schema()["paths"].items()
        for method, operation in methods.items()
    }
    assert listed == routes | {("GET", "/healthz"): set(), ("GET", "/metrics"): set()}


def test_settings_and_limits():
    source = "".join(
        file.read_text() for top in ("budgetui", "attestation") for file in (ROOT / top).rglob("*.py")
    )
    read = set(re.findall(r'"(BUDGETUI_[A-Z_]+)"', source))
    read |= {f"BUDGETUI_MAX_{limit.name.upper()}" for limit in fields(Limits)}
    assert {name for name in NAMED if re.fullmatch(r"BUDGETUI_\w+", name)} == read


def test_the_client_has_the_products_version():
    product, client = (
        tomllib.loads((folder / "pyproject.toml").read_text())["project"]
        for folder in (ROOT, ROOT / "packaging" / "client")
    )
    assert client["version"] == product["version"]


def test_the_help_lists_every_command_without_loading_the_server():
    script = "import sys, budgetui.cli as cli; cli.main(['-h'], standalone_mode=False); print(*sys.modules)"
    words = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert (set(COMMANDS) - set(words), "django" in words) == (set(), False)


def test_a_mistyped_command_is_offered_the_nearest():
    result = CliRunner().invoke(main, ["create_key"])
    assert (result.exit_code, "Did you mean 'create-key'?" in result.stderr) == (2, True)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", re.sub(r"```.*?```", "", page.read_text(), flags=re.S), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_in_the_manual_leads_somewhere():
    broken = []
    for page in (*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")):
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []
