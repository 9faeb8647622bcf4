"""Each public call has an example in its docstring, and the example is right."""

import doctest
import inspect
import pkgutil
from importlib import import_module

import numpy as np
import pytest

import inspector
from inspector.display.result import Result

FOR_OUR_OWN_VIEWS = {"sections", "totals", "table", "findings", "marked_section", "picture_html"}
"""Methods that the manual does not offer to users."""


def result_classes():
    for package in ("analysis", "runtime.learning", "summary"):
        found = import_module(f"inspector.{package}")
        for module in pkgutil.walk_packages(found.__path__, f"{found.__name__}."):
            import_module(module.name)
    classes = [Result]
    for each in classes:
        classes += each.__subclasses__()
    return [each for each in classes if each.__module__.startswith("inspector.")]


def methods(owner):
    for name, member in inspect.getmembers(owner, inspect.isfunction):
        # Every result has these two, and they are described once.
        described_once = name in ("to_records", "to_dict") and Result in owner.__mro__[1:]
        hidden = name.startswith("_") or name in FOR_OUR_OWN_VIEWS or described_once
        if not hidden and member.__module__.startswith("inspector."):
            yield member


OWNERS = inspector.Model, inspector.Trace, *result_classes()
CALLS = [
    *dict.fromkeys(method for owner in OWNERS for method in methods(owner)),
    *(call for name in inspector.__all__ if inspect.isfunction(call := getattr(inspector, name))),
]


@pytest.fixture(scope="module")
def names():
    """What an example may use without defining it."""
    model = inspector.sample("digits_int8")
    image = model.example_inputs[0]
    return {
        "inspector": inspector,
        "np": np,
        "model": model,
        "float_model": inspector.sample("digits_float"),
        "image": image,
        "trace": model.run(image),
    }


@pytest.mark.parametrize("call", CALLS, ids=lambda call: call.__qualname__)
def test_the_example_runs(call, names, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    test = doctest.DocTestParser().get_doctest(call.__doc__, names, call.__name__, None, None)
    result = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS, verbose=False).run(test)
    assert result.attempted > 0
    assert result.failed == 0
