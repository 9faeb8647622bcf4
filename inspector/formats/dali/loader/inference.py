"""What a pipeline tells of each sample before it runs: type, dims and the names of the axes."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from inspector.errors import MALFORMED
from inspector.formats.dali.loader.arguments import DType, are_well_typed, numpy_type
from inspector.formats.dali.loader.expression import COMPARISONS, parse_expression, working_type
from inspector.ir import Shape

Arguments = Mapping[str, Any]

MAX_RANK = 32
_ASSUMED_AXES = {3: "HWC", 4: "FHWC", 5: "FDHWC"}


class Facts(NamedTuple):
    """None or empty where nothing is known. A dim with no number is -1."""

    dtype: DType | None = None
    shape: Shape | None = None
    axes: str = ""

    @property
    def unsized(self) -> "Facts":
        return self._replace(shape=None if self.shape is None else (-1,) * len(self.shape))

    def picked(self, kept: Sequence[int]) -> "Facts":
        """Only these axes, in this order."""
        assert self.shape is not None
        axes = self.axes and "".join(self.axes[at] for at in kept)
        return Facts(self.dtype, tuple(self.shape[at] for at in kept), axes)


def output_facts(op: str, arguments: Arguments, inputs: Sequence[Facts], count: int) -> list[Facts]:
    """Arguments that make no sense give no facts; a run says what is wrong with them."""
    rule = _RULES.get(canonical_name(op))
    facts = Facts()
    if rule and _takes(rule, len(inputs)) and are_well_typed(arguments):
        with suppress(*MALFORMED):
            facts = rule(arguments, *inputs)
    if len(facts.axes) != len(facts.shape or ()):
        facts = facts._replace(axes="")
    if canonical_name(op) in ("readers__File", "FileReader") and count == 2:
        return [Facts(np.dtype(np.uint8), (-1,)), Facts(np.dtype(np.int32), (1,))]
    alike = count == 1 or canonical_name(op) in ("ElementExtract", "conditional__Split")
    return [facts if alike else Facts()] * count


@cache
def _takes(rule: Callable[..., Facts], inputs: int) -> bool:
    kinds = [parameter.kind for parameter in inspect.signature(rule).parameters.values()][1:]
    return (
        inputs >= len(kinds) - 1
        if inspect.Parameter.VAR_POSITIONAL in kinds
        else inputs == len(kinds)
    )


def canonical_name(op: str) -> str:
    """Releases differ in which operators' names start with an underscore."""
    return op.lstrip("_")


def assumed_axes(op: str, rank: int) -> str:
    """The layout that an image operator takes a sample to have if it has none."""
    return "DHWC" if rank == 4 and op.startswith("Crop") else _ASSUMED_AXES.get(rank, "")


def listed(value: Any) -> list[Any]:
    """DALI takes a single number wherever it takes a list."""
    return np.ravel(value).tolist()


def _fixed(arguments: Arguments, *names: str) -> bool:
    """Whether none of these arguments comes from another operator."""
    return not set(names) & set(arguments.get("argument_inputs", ()))


def _has(arguments: Arguments, *names: str) -> bool:
    return not _fixed(arguments, *names) or any(name in arguments for name in names)


def _typed(arguments: Arguments, default: Any) -> DType | None:
    name = arguments.get("dtype", arguments.get("output_dtype"))
    return (default and np.dtype(default)) if name is None else numpy_type(name)


def _source(arguments: Arguments) -> Facts:
    axes = str(arguments.get("layout", ""))
    rank = arguments.get("ndim", len(axes) or -1)
    return Facts(_typed(arguments, None), (-1,) * rank if 0 <= rank <= MAX_RANK else None, axes)


def _constant(arguments: Arguments) -> Facts:
    data = arguments.get("fdata", arguments.get("idata"))
    dtype = _typed(arguments, np.float32 if "fdata" in arguments else np.int32)
    count = len(listed(data))
    shape = listed(arguments.get("shape", () if count == 1 else count))
    return Facts(dtype, tuple(map(int, shape)), str(arguments.get("layout", "")))


def _random(default: Any) -> Callable[..., Facts]:
    def rule(arguments: Arguments, *like: Facts) -> Facts:
        shape = None if like or not _fixed(arguments, "shape") else arguments.get("shape", ())
        dims = None if shape is None else tuple(map(int, listed(shape)))
        return Facts(_typed(arguments, default), dims)

    return rule


def _decoded(arguments: Arguments, *_: Facts) -> Facts:
    channels = {"GRAY": 1, "ANY_DATA": -1}.get(arguments.get("output_type", "RGB"), 3)
    return Facts(_typed(arguments, np.uint8), (-1, -1, channels), "HWC")


def _arithmetic(arguments: Arguments, *inputs: Facts) -> Facts:
    function, operands = parse_expression(arguments, inputs)
    types = [operand.dtype for operand in operands]
    dtype = None if any(t is None for t in types) else working_type(function, types)
    dtype = np.dtype(bool) if function in COMPARISONS else dtype
    shapes = [facts.shape for facts in inputs if facts.shape is not None]
    if len(shapes) < len(inputs):
        return Facts(dtype)
    rank = max(map(len, shapes))
    padded = [(1,) * (rank - len(shape)) + shape for shape in shapes]
    shape = tuple(max(set(dims) - {1}, default=1) for dims in zip(*padded, strict=True))
    return Facts(dtype, shape, max((facts.axes for facts in inputs), key=len))


def _reshape(arguments: Arguments, x: Facts, *shape_input: Facts) -> Facts:
    axes = arguments.get("layout")
    shape = None if axes is None or not axes else (-1,) * len(axes)
    if not shape_input and _fixed(arguments, "shape", "rel_shape", "src_dims"):
        if "shape" in arguments:
            shape = tuple(max(int(dim), -1) for dim in listed(arguments["shape"]))
        elif _has(arguments, "rel_shape", "src_dims"):
            shape = (-1,) * len(listed(arguments.get("rel_shape", arguments.get("src_dims"))))
        else:
            shape = shape if x.shape is None else x.shape
    if (
        shape is None
        and shape_input
        and shape_input[0].shape
        and shape_input[0].shape[0] in range(MAX_RANK)
    ):
        shape = (-1,) * shape_input[0].shape[0]
    return Facts(x.dtype, shape, x.axes if axes is None else str(axes))


def _transpose(arguments: Arguments, x: Facts) -> Facts:
    if x.shape is None:
        x = x._replace(shape=(-1,) * len(listed(arguments["perm"])))
    order = arguments.get("perm") or range(len(x.shape or ()))[::-1]
    moved = x.picked(listed(order))
    axes = moved.axes if arguments.get("transpose_layout", True) else x.axes
    return moved._replace(axes=str(arguments.get("output_layout", axes)))


def _subscript(arguments: Arguments, x: Facts) -> Facts:
    if x.shape is None:
        return x
    sliced = (_has(arguments, f"lo_{at}", f"hi_{at}", f"step_{at}") for at in range(len(x.shape)))
    shape = tuple(-1 if cut else dim for dim, cut in zip(x.shape, sliced, strict=True))
    kept = [at for at in range(len(shape)) if not _has(arguments, f"at_{at}")]
    return x._replace(shape=shape).picked(kept)


def _alike(_: Arguments, *inputs: Facts) -> Facts:
    """For inputs that DALI requires to agree in type, rank and layout."""
    dtype = next((x.dtype for x in inputs if x.dtype is not None), None)
    shape = next((x.unsized.shape for x in inputs if x.shape is not None), None)
    return Facts(dtype, shape, max((x.axes for x in inputs), key=len))


def _with_axes(x: Facts, positions: Sequence[int], names: str, size: int) -> Facts:
    if x.shape is None:
        return x
    rank = len(x.shape) + len(positions)
    shape, axes = list(x.shape), list(x.axes)
    for at, name in sorted(zip((at % rank for at in positions), names.ljust(rank), strict=False)):
        shape.insert(at, size)
        axes.insert(at, name.strip())
    return Facts(x.dtype, tuple(shape), "".join(axes))


def _stack(arguments: Arguments, *inputs: Facts) -> Facts:
    axis, name = arguments.get("axis", 0), arguments.get("axis_name", "")
    return _with_axes(_alike(arguments, *inputs), [axis], name, len(inputs))


def _squeeze(arguments: Arguments, x: Facts) -> Facts:
    if x.shape is None or not _fixed(arguments, "axes"):
        return Facts(x.dtype)
    gone = listed(arguments.get("axes", [x.axes.index(a) for a in arguments.get("axis_names", "")]))
    return x.picked([at for at in range(len(x.shape)) if {at, at - len(x.shape)}.isdisjoint(gone)])


def _image(op: str, x: Facts, sizes: Mapping[str, int]) -> Facts:
    """`x`, with new spatial dims: those in `sizes`, or unknown."""
    axes = x.axes or assumed_axes(op, len(x.shape or ()))
    if x.shape is None or not axes:
        return Facts(x.dtype)
    dims = zip(axes, x.shape, strict=True)
    shape = tuple(dim if axis == "C" else sizes.get(axis, -1) for axis, dim in dims)
    return Facts(x.dtype, shape, axes)


def _resize(arguments: Arguments, x: Facts) -> Facts:
    sizes = {}
    if arguments.get("mode", "default") in ("default", "stretch") and "max_size" not in arguments:
        wanted = {"H": arguments.get("resize_y", 0), "W": arguments.get("resize_x", 0)}
        if len(size := listed(arguments.get("size", ()))) in (1, 2):
            wanted = {"H": size[0], "W": size[-1]}
        sizes = {axis: max(int(abs(size) + 0.5), 1) for axis, size in wanted.items() if size}
    return _image("Resize", x, sizes)._replace(dtype=_typed(arguments, x.dtype))


def _crop(arguments: Arguments, x: Facts) -> Facts:
    window = arguments.get("crop", (arguments.get("crop_h", 0), arguments.get("crop_w", 0)))
    sizes = {axis: int(size) for axis, size in zip("HW", window[-2:], strict=True) if size >= 1}
    trims = arguments.get("out_of_bounds_policy") == "trim_to_shape"
    return _image("Crop", x, {} if trims else sizes)._replace(dtype=_typed(arguments, x.dtype))


def _crop_mirror_normalize(arguments: Arguments, x: Facts) -> Facts:
    facts = _crop(arguments, x)._replace(dtype=_typed(arguments, np.float32))
    axes = arguments.get("output_layout", "CHW") or facts.axes
    if facts.shape is None:
        return facts._replace(shape=(-1,) * len(axes) if axes else None, axes=axes)
    if arguments.get("pad_output"):
        dims = zip(facts.axes, facts.shape, strict=True)
        facts = facts._replace(shape=tuple(-1 if axis == "C" else dim for axis, dim in dims))
    return facts.picked([facts.axes.index(axis) for axis in axes])


def _same(_: Arguments, x: Facts) -> Facts:
    return x


def _converted(arguments: Arguments, x: Facts, *_: Facts) -> Facts:
    return x._replace(dtype=_typed(arguments, x.dtype))


def _warped(arguments: Arguments, x: Facts, *_: Facts) -> Facts:
    return _converted(arguments, _image("", x, {}))


def _shape_of(arguments: Arguments, x: Facts) -> Facts:
    return Facts(_typed(arguments, np.int64), (-1 if x.shape is None else len(x.shape),))


_RULES: dict[str, Callable[..., Facts]] = {
    "ExternalSource": _source,
    "Constant": _constant,
    "random__CoinFlip": _random(np.int32),
    "random__Uniform": _random(np.float32),
    "random__Normal": _random(np.float32),
    "ArithmeticGenericOp": _arithmetic,
    "CastLike": lambda _, x, like: x._replace(dtype=like.dtype),
    "Reshape": _reshape,
    "Transpose": _transpose,
    "TensorSubscript": _subscript,
    "Stack": _stack,
    "Squeeze": _squeeze,
    "ExpandDims": lambda a, x: _with_axes(x, listed(a["axes"]), a.get("new_axis_names", ""), 1),
    "ElementExtract": lambda _, x: x if x.shape is None else x.picked(range(1, len(x.shape))),
    "Flip": lambda _, x: x._replace(axes=x.axes or assumed_axes("Flip", len(x.shape or ()))),
    "Resize": _resize,
    "Crop": _crop,
    "CropMirrorNormalize": _crop_mirror_normalize,
    **dict.fromkeys(("Shape", "Shapes"), _shape_of),
    **dict.fromkeys(("Cat", "conditional__Merge"), _alike),
    **dict.fromkeys(("Copy", "SubscriptDimCheck", "conditional__Split"), _same),
    **dict.fromkeys("Rotate WarpAffine RandomResizedCrop ResizeCropMirror".split(), _warped),
    **dict.fromkeys(
        """Cast Brightness Contrast BrightnessContrast ColorTwist Hsv Hue Saturation GaussianBlur
        Erase""".split(),
        _converted,
    ),
    **{
        f"{module}decoders__Image{variant}": _decoded
        for module in ("", "experimental__")
        for variant in ("", "Crop", "RandomCrop", "Slice")
    },
}
