"""What the element-wise, converting and reducing kernels take."""

from inspector.targets.micro.rules import (
    NO_ACTIVATION,
    QUANTIZED,
    Kernel,
    KernelCall,
    Rule,
    affine,
    count,
    for_types,
    like_output,
    never,
    one_scale,
    output_scale,
    rank,
    scaled,
    signatures,
    table,
    when,
    zero_point,
)


def _unary(types: str, *rules: Rule) -> Kernel:
    return Kernel("input", signatures("T -> T", T=types), *rules)


def _binary(types: str, *rules: Rule, gives: str = "T") -> Kernel:
    types_taken = signatures(f"T T -> {gives}", T=types)
    return Kernel("input second_input", types_taken, when(_broadcasts, _FEW_AXES), *rules)


def _reduction(types: str, *rules: Rule) -> Kernel:
    return Kernel("input axes", signatures("T int32 -> T", T=types), *rules)


def _broadcasts(call: KernelCall) -> bool:
    return call["input"].shape != call["second_input"].shape


def _coarsest_input(call: KernelCall) -> float:
    return max(affine(tensor)[0] for _, tensor in call.each("input second_input"))


def _input_steps_under(limit: float) -> Rule:
    """The kernel's multiplier from the inputs' scale to the output's must be below 1."""

    return never(
        lambda call: _coarsest_input(call) >= limit * affine(call["output"])[0],
        f"for an input scale that is {limit:,} times the output's or more",
    )


def _too_fine_to_exponentiate(call: KernelCall) -> bool:
    return bool(affine(call["input"])[0] * call.option("beta", 1.0) <= 2**-26)


def _terms_differ(call: KernelCall) -> bool:
    return len(set(map(affine, call.roles["input"]))) > 1


_ALL = "input second_input output"
_SCALED = for_types(QUANTIZED, scaled(_ALL))
_COMPARABLE = for_types(
    "int8",
    scaled("input second_input"),
    never(lambda call: _coarsest_input(call) >= 1, "for an input scale of 1 or more"),
)
_FEW_AXES = rank("output", 0, 7)
"""With more, the kernel's copy of a shape overruns its room, and the results are arbitrary."""
_SUMMABLE = (
    _FEW_AXES,
    _SCALED,
    for_types("int8", _input_steps_under(2**19)),
    for_types("int16", _input_steps_under(2**14)),
)
_EXPONENT = never(_too_fine_to_exponentiate, "for an input scale (times beta) of 2^-26 or less")
_SYMMETRIC_INT16 = for_types("int16", zero_point(_ALL))

_NEAR = 0.005
"""These kernels assume their output's scale. One this near to it is off by about a step at most."""
_TRUTH = "bool|int8|uint8"
"""A comparison writes a byte of 0 or 1, whatever the file calls it."""

_FUNCTIONS = {
    "CEIL COS EXP FLOOR LOG NEG ROUND SIN SQRT SQUARE": _unary("float32"),
    "LOGICAL_NOT": _unary("bool"),
    "ZEROS_LIKE": _unary("float32 int8 int32 int64"),
    "ABS": _unary("float32 int8 int16", for_types("int8", _SCALED), _SYMMETRIC_INT16),
    "RSQRT": _unary("float32 int8 int16", _SCALED, _SYMMETRIC_INT16),
    "ELU": _unary("float32 int8", _SCALED),
    "HARD_SWISH": _unary("float32 int8", _SCALED, for_types("int8", _input_steps_under(128))),
    "RELU": _unary("float32 int8 int16", _SCALED, _SYMMETRIC_INT16),
    "RELU6 LEAKY_RELU": _unary("float32 int8 int16", _SCALED),
    "LOGISTIC": _unary(
        "float32 int8 int16",
        _SCALED,
        _SYMMETRIC_INT16,
        for_types("int8", zero_point("output", -128), output_scale(256, _NEAR)),
        for_types("int16", output_scale(32768, 7e-4)),
    ),
    "TANH": _unary(
        "float32 int8 int16",
        _SCALED,
        _SYMMETRIC_INT16,
        for_types("int8", zero_point("output"), output_scale(128, _NEAR)),
        for_types("int16", output_scale(32768, 7e-4)),
    ),
    "SOFTMAX": Kernel(
        "input",
        signatures("float32 -> float32", "int8 -> int8|int16", "int16 -> int16"),
        rank("input", 1),
        _SCALED,
        for_types("int16", zero_point("input output"), output_scale(32768, 1e-3)),
        for_types(
            "int8",
            _EXPONENT,
            for_types("int8", zero_point("output", -128), output_scale(256), of="output"),
            for_types(
                "int16", zero_point("output", -32768), output_scale(65536, 1e-3), of="output"
            ),
        ),
    ),
    "LOG_SOFTMAX": _unary(
        "float32 int8",
        rank("input", 1),
        _SCALED,
        for_types("int8", zero_point("output", 127), output_scale(16), _EXPONENT),
    ),
    "L2_NORMALIZATION": _unary(
        "float32 int8",
        rank("input", 0, 4),
        NO_ACTIVATION,
        for_types("int8", zero_point("output"), output_scale(128, _NEAR)),
    ),
}

_ARITHMETIC = {
    "ADD SUB": _binary("float32 int8 int16 int32", *_SUMMABLE),
    "MUL": _binary("float32 int8 int16 int32", _FEW_AXES, _SCALED, _SYMMETRIC_INT16),
    "DIV": _binary("float32 int8 int32", _FEW_AXES, _SCALED),
    "SQUARED_DIFFERENCE": _binary("float32 int8 int16 int32", _SCALED, _SYMMETRIC_INT16),
    "FLOOR_DIV FLOOR_MOD": _binary("float32"),
    "MAXIMUM MINIMUM": _binary("float32 int8 int16 int32 int64", _FEW_AXES),
    "LOGICAL_AND LOGICAL_OR": _binary("bool", gives=_TRUTH),
    "EQUAL NOT_EQUAL": _binary("float32 int8 int32 int64 bool", _COMPARABLE, gives=_TRUTH),
    # GREATER runs on int16 too, but never prepares its scales, and so finds nothing greater.
    "GREATER GREATER_EQUAL LESS LESS_EQUAL": _binary(
        "float32 int8 int32 int64", _COMPARABLE, gives=_TRUTH
    ),
    "PRELU": Kernel(
        "input alpha",
        signatures("float32 float32 -> float32", "int8 int8 -> int8", "int16 int8 -> int16"),
        for_types("float32", rank("input alpha", 0, 4)),
        _FEW_AXES,
        _SCALED,
    ),
    "ADD_N": Kernel(
        "input...",
        signatures("T -> T", T="float32 int8"),
        count("input", 2),
        _SCALED,
        for_types("int8", never(_terms_differ, "for inputs with different scales or zero points")),
    ),
    "SELECT_V2": Kernel(
        "condition input second_input",
        signatures("bool T T -> T", T="float32 int8 int16"),
        _FEW_AXES,
    ),
}

_CONVERSIONS = {
    "CAST": Kernel(
        "input",
        signatures(
            "T -> float32|int8|int16|int32|uint32|bool", T="float32 int8 int16 int32 uint32 bool"
        ),
    ),
    "QUANTIZE": Kernel(
        "input",
        signatures(
            "float32 -> int8|int16",
            "int8 -> int8|uint8|int16|int32",
            "uint8 -> int8",
            "int16 -> int8|int16|int32",
            "int32 -> int8|int16",
        ),
        scaled("output"),
        one_scale("output"),
    ),
    "DEQUANTIZE": Kernel("input", signatures("int8|int16|uint8 -> float32")),
}

_REDUCTIONS = {
    "MEAN SUM": _reduction("float32 int8 int16", _SCALED),
    "REDUCE_MAX REDUCE_MIN": _reduction("float32 int8", for_types("int8", like_output("input"))),
    "REDUCE_ALL": _reduction("bool"),
    "ARG_MAX ARG_MIN": Kernel("input axis", signatures("float32|int8 int32 -> int32")),
    "CUMSUM": Kernel(
        "input axis", signatures("T int32 -> T", T="float32 int8"), rank("input", 1), _SCALED
    ),
}

KERNELS = table(_FUNCTIONS | _ARITHMETIC | _CONVERSIONS | _REDUCTIONS)
