"""What each axis of a tensor means."""

from enum import Enum, auto


class TensorFormat(Enum):
    """Axes from outermost to innermost: batch, channels, height, width; O and I for filters."""

    UNKNOWN = auto()
    NHWC = auto()
    NCHW = auto()
    NCHW_VECT_C = auto()
    NHWC_VECT_W = auto()
    HWNC = auto()
    HWCN = auto()
    HWIO = auto()
    OIHW = auto()
    OHWI = auto()
    OIHW_VECT_I = auto()
    IHWO = auto()  # TFLite's depthwise filters, where I is 1

    def __str__(self) -> str:
        return self.name

    @property
    def axes(self) -> str:
        """One letter an axis; a vectorized format's inner axis is in lower case."""
        if self is TensorFormat.UNKNOWN:
            return ""
        outer, _, inner = self.name.partition("_VECT_")
        return outer + inner.lower()
