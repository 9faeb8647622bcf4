import pickle
from dataclasses import FrozenInstanceError, fields, replace

import pytest

from inspector.frozen import Frozen


class Point(Frozen):
    x: int
    y: int = 0


class Marked(Point, kw_only=True):
    mark: str


class Place(Point, eq=False):
    pass


def test_a_subclass_is_a_dataclass():
    marked = Marked(1, mark="a")
    assert [each.name for each in fields(marked)] == ["x", "y", "mark"]
    assert repr(replace(marked, y=2)) == "Marked(x=1, y=2, mark='a')"
    assert pickle.loads(pickle.dumps(marked)) == marked


def test_values_of_one_class_are_equal_by_their_fields():
    assert len({Point(1), Point(1, 0), Point(2)}) == 2
    assert Point(1) != Marked(1, mark="")
    assert len({Place(1), Place(1)}) == 2


@pytest.mark.parametrize("field", ["x", "y"])
def test_a_field_cannot_be_changed(field):
    point = Point(1)
    with pytest.raises(FrozenInstanceError, match=field):
        setattr(point, field, 5)
    assert point == Point(1, 0)
