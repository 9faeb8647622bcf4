"""The explorer as an ipywidgets widget."""

from inspector.view.extras import Overlay
from inspector.widgets.explorer import Explorer

__all__ = ["Explorer", "Overlay"]
