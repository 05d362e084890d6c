"""Short jobs must not wait for libraries that they do not use."""

import subprocess
import sys
from pathlib import Path

import pytest

SAVED = Path(__file__).parent / "app" / "fixtures" / "format-1"
AUDIT = "import unflip; print(unflip.audit_labels([0, 1] * 50, [[0.8, 0.2], [0.3, 0.7]] * 50))"
COMMAND = "from unflip.app.cli import app; app(sys.argv[1:], standalone_mode=False)"


@pytest.mark.parametrize(
    ("code", "arguments", "unused"),
    [
        (AUDIT, [], {"sklearn", "pandas", "scipy.stats"}),
        (
            COMMAND,
            ["audit", SAVED / "table.csv", "--label", "label", "--answers", SAVED / "review.xlsx"],
            {"sklearn", "scipy.stats"},
        ),
        (COMMAND, ["--help"], {"numpy", "sklearn"}),
        (
            COMMAND,
            ["predict", SAVED / "text.unflip", SAVED / "table.csv"],
            {"sklearn", "xlsxwriter"},
        ),
    ],
)
def test_slow_imports_are_left_out(tmp_path, code, arguments, unused):
    command = [sys.executable, "-c", f"import sys; {code}; print(*sys.modules)", *arguments]
    if "audit" in arguments:  # only a rerun does without
        subprocess.run(command, cwd=tmp_path, capture_output=True, check=True)
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, check=True)
    loaded = set(result.stdout.splitlines()[-1].decode().split())
    assert "unflip" in loaded
    assert not loaded & unused
