"""Replies that are made ahead of time."""

import gc
import json
import sys
import zlib

import numpy as np
import pytest

import inspector
from inspector.display.result import Section
from inspector.view import packs
from inspector.view.view import View
from tests.support import graphs


def test_an_authors_numpy_scalars_and_odd_strings_are_packed():
    class Name(str):
        pass

    panels = {np.str_("Mine"): [Section(Name("é"), rows=[{Name("x"): np.float64(0.5)}])]}
    packed = packs.pack_replies(View(inspector.sample(), panels=panels), ["extras"])
    (panel,) = json.loads(zlib.decompress(packed))['["extras"]'][0]["panels"]
    (section,) = panel["sections"]
    assert (panel["title"], section["title"], section["columns"]) == ("Mine", "é", ["x"])
    assert section["rows"] == [[0.5]]


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux allows such a name")
def test_a_name_or_an_argument_that_is_not_utf8(tmp_path):
    latin = b"caf\xe9".decode(errors="surrogateescape")
    path = tmp_path / f"{latin}.tflite"
    path.write_bytes(graphs.with_half_weights())
    model = inspector.load(path)
    assert model.name == "caf?.tflite"
    assert "caf?.tflite" in repr(model.show())
    page = model.report(tmp_path / "r.html", title=latin, notes=latin, node_notes={1: latin})
    assert "<h1>caf?</h1>" in page.read_text()


@pytest.mark.parametrize("enabled", [True, False])
def test_the_garbage_collector_is_left_as_it_was(enabled, tmp_path):
    (gc.enable if enabled else gc.disable)()
    try:
        inspector.sample().show()
        with pytest.raises(inspector.ModelError):
            inspector.load(b"not a model")
        with pytest.raises(inspector.LimitError):
            inspector.sample().report(tmp_path / "r.html", max_bytes=1)
        assert gc.isenabled() == enabled
    finally:
        gc.enable()
