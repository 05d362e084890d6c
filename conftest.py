"""Leave out what needs PyTorch or timm where they are not installed, and say so."""

from importlib.util import find_spec

# Extra -> the module that it brings, and the paths whose import needs that module.
EXTRAS = {
    "torch": ("torch", ["src/unflip/torch", "tests/pytorch"]),
    "images": ("timm", ["src/unflip/_pictures/network.py", "tests/pictures/test_network.py"]),
}
ABSENT = {extra: paths for extra, (module, paths) in EXTRAS.items() if find_spec(module) is None}
collect_ignore = [path for paths in ABSENT.values() for path in paths]
collect_ignore.append("tests/app/fixtures")  # scripts, one of which runs on release 0.1 only


def pytest_terminal_summary(terminalreporter):
    """Name what was left out."""
    for extra, paths in ABSENT.items():
        terminalreporter.write_line(
            f"Skipped, since the extra `{extra}` is not installed: {', '.join(paths)}. "
            ".ci/check-extras runs them.",
            yellow=True,
        )
