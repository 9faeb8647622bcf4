from pathlib import Path

import pytest

import inspector


def test_nothing_goes_round_a_frozen_class():
    sources = Path(inspector.__file__).parent.rglob("*.py")
    assert [path for path in sources if "object.__setattr__" in path.read_text("utf-8")] == []


@pytest.mark.parametrize("name", inspector.samples())
def test_a_model_cannot_be_changed(name):
    model = inspector.sample(name)
    for part in (model.graphs[0], model.nodes[0], model.tensors[0]):
        with pytest.raises(AttributeError):
            part.name = "other"
    for mapping in (model.metadata, model.output_labels, model.nodes[0].attributes):
        with pytest.raises(TypeError):
            mapping["key"] = 0
