import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.fuzz import FORMATS


@pytest.mark.parametrize("file_format", FORMATS)
def test_damaged_files_work_or_are_refused(file_format):
    # In a process of its own, which the caps on time and memory are put on.
    command = [sys.executable, "-m", "tests.support.fuzz", file_format, "80"]
    result = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    outcomes = json.loads(result.stdout)
    assert 0 < outcomes["refused"] < 80
