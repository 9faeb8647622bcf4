import os
from importlib import import_module
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import inspector

# INSPECTOR_EXAMPLES=500 searches harder; the examples are the same on every run.
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=int(os.environ.get("INSPECTOR_EXAMPLES", "15")),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def models():
    """The folder of public test models."""
    folder = os.environ.get("INSPECTOR_MODELS")
    if not folder:
        pytest.skip("INSPECTOR_MODELS does not name the folder of public test models")
    return Path(folder)


@pytest.fixture(scope="module")
def digits():
    return inspector.sample("digits_int8")


@pytest.fixture
def command(monkeypatch, capsys):
    """Runs `inspector` with some arguments, checks its exit status and gives what it printed."""

    def run(*arguments, status=0):
        monkeypatch.setattr("sys.argv", ["inspector", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            import_module("inspector.cli").main()
        printed = capsys.readouterr()
        assert stopped.value.code == status, printed.err
        return printed

    return run
