"""The README and the manual say what the code does."""

import os
import re
import shlex
import sys
from importlib import import_module
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path
from pkgutil import walk_packages
from types import ModuleType

import matplotlib.pyplot as plt
import pytest
from markdown_it import MarkdownIt

import unflip
from unflip.app.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def snippets(page):
    """Yield the line, language and code of a page's Python blocks and of its unflip commands."""
    for block in MarkdownIt().parse(page.read_text(encoding="utf-8")):
        if block.info == "python":
            yield block.map[0] + 1, "python", block.content
        elif block.info in ("console", "sh", "bash"):
            prompt = r"\$ " if block.info == "console" else ""
            lines = block.content.replace("\\\n", " ")
            for command in re.findall(rf"^{prompt}unflip (.*)", lines, re.MULTILINE):
                yield block.map[0] + 1, "unflip", command


def can_run(arguments):
    """Tell a command that works here from one with placeholders, absent files or a download."""
    inputs = [word for before, word in pairwise(arguments) if before != "--out"]
    return (
        all(Path(word).exists() for word in inputs if re.search(r"\.[a-z]+$|^\[|^[A-Z]+$", word))
        and (arguments[0] != "audit" or Path(arguments[1]).exists())  # it may be a folder
        and arguments[0] != "review"  # it serves until it is stopped
        and not {"|", ">", "&&"} & set(arguments)
        and ("--embed" not in arguments or os.environ.get("UNFLIP_TEST_DOWNLOADS") == "1")
    )


@pytest.fixture
def run_unflip(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setenv("COLUMNS", "200")
        monkeypatch.setattr(sys, "argv", ["unflip", *arguments])
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main()
        output = capsys.readouterr()
        assert not stop.value.code, f"unflip {shlex.join(arguments)}\n{output.err}"
        return output.out

    return run


@pytest.mark.parametrize("page", [p for p in PAGES if any(snippets(p))], ids=lambda page: page.name)
def test_snippets_run(page, run_unflip, tmp_path, monkeypatch, request):
    if page.name == "pytorch.md":
        pytest.importorskip("torch")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(plt, "show", lambda: None)
    request.addfinalizer(lambda: plt.close("all"))
    namespace = {"__name__": "__main__"}
    for line, language, code in snippets(page):
        if language == "python":
            # Blank lines in front make a traceback point at the right line of the page.
            exec(compile("\n" * line + code, page, "exec"), namespace)
        elif can_run(arguments := shlex.split(code, comments=True)):
            run_unflip(*arguments)
        else:
            known = re.findall(r"--[\w-]+", run_unflip(arguments[0], "--help"))
            assert set(re.findall(r"--[\w-]+", shlex.join(arguments))) <= set(known), code


def test_the_readme_has_python_and_commands_to_run():
    assert {language for _, language, _ in snippets(PAGES[0])} == {"python", "unflip"}


def test_the_api_reference_lists_exactly_the_public_names():
    found = (module.name for module in walk_packages(unflip.__path__, "unflip."))
    hidden = r"\._|\.app\b" if find_spec("torch") else r"\._|\.app\b|\.torch\b"
    public = [import_module(name) for name in found if not re.search(hidden, name)]
    members = {getattr(m, name) for m in [unflip, *public] for name in getattr(m, "__all__", [])}
    page = (ROOT / "docs/api.md").read_text(encoding="utf-8")
    names = re.findall(r"^ +(unflip[\w.]*)\.(\w+)$", page, re.MULTILINE)
    names = [(module, name) for module, name in names if not re.search(hidden, module)]
    listed = {getattr(import_module(module), name) for module, name in names}
    assert listed == {member for member in members if not isinstance(member, ModuleType)}
