"""What the kernels with weights or windows take."""

from inspector.targets.micro.rules import (
    QUANTIZED,
    Kernel,
    KernelCall,
    Rule,
    absent,
    affine,
    for_types,
    like_output,
    never,
    one_scale,
    option,
    rank,
    scaled,
    signatures,
    table,
    variable,
    when,
    zero_point,
)

_FLOAT = "float32 -> float32"
_SCALED = for_types(QUANTIZED, scaled("input weights output"))
_IMAGES = rank("input weights output", 4, 4)
_MOVING = never(
    lambda call: min(call.option("stride_h"), call.option("stride_w")) < 1, "with a stride below 1"
)
_GATES = ("input", "forget", "cell", "output")


def _gates(part: str, gates: tuple[str, ...] = _GATES) -> str:
    return " ".join(f"{gate}_gate_{part}" for gate in gates)


_PEEPHOLES = _gates("peephole", ("input", "forget", "output"))
_PROJECTION = "projection_weights projection_bias"


def _optional(roles: str) -> str:
    return " ".join(f"{role}?" for role in roles.split())


def _lstm_types(data: str, weights: str, bias: str, cell: str) -> str:
    return f"{data} {f'{weights} ' * 8} * * * {f'{bias} ' * 4} * * {data} {cell} * -> {data}"


def _bias_off_scale(call: KernelCall) -> bool:
    if "bias" not in call.roles:
        return False
    source, weights, bias, output = (
        affine(call[role])[0] for role in ("input", "weights", "bias", "output")
    )
    return abs(source * weights - bias) > 0.02 * output


def _has_activation(call: KernelCall) -> bool:
    return call.option("fused_activation_function") in ("RELU", "RELU6", "RELU_N1_TO_1")


def _wrong_multiplier(call: KernelCall) -> bool:
    """LiteRT works it out from the shapes; Micro believes the option."""
    channels: int = call["input"].shape[3] * call.option("depth_multiplier")
    return channels != call["weights"].shape[3]


def _per_tensor(call: KernelCall) -> bool:
    quantization = call["weights"].quantization
    return quantization is not None and quantization.per_tensor


def _channels_along(axis: int) -> Rule:
    """The kernel goes by the number of scales, not by the axis that the file names."""

    def miscounted(call: KernelCall) -> bool:
        weights = call["weights"]
        scales = weights.quantization.scales.size if weights.quantization else 1
        return scales not in (1, weights.shape[axis])

    return never(miscounted, "for weights with neither one scale nor one for each output channel")


def _svdf_bias_off_scale(call: KernelCall) -> bool:
    state, weights, bias = (affine(call[role])[0] for role in ("state", "time_weights", "bias"))
    return abs(state * weights - bias) >= 1e-5


_WINDOWS = {
    "AVERAGE_POOL_2D MAX_POOL_2D": Kernel(
        "input",
        signatures("T -> T", T="float32 int8 int16"),
        _IMAGES,
        _MOVING,
        for_types(QUANTIZED, like_output("input", 1e-6), when(_has_activation, scaled("output"))),
    ),
    "L2_POOL_2D": Kernel("input", signatures(_FLOAT), _IMAGES, _MOVING),
    "CONV_2D": Kernel(
        "input weights bias?",
        signatures(_FLOAT, "int8 int8|int4 int32 -> int8", "int16 int8 int32|int64 -> int16"),
        _IMAGES,
        _MOVING,
        _SCALED,
        _channels_along(0),
    ),
    "DEPTHWISE_CONV_2D": Kernel(
        "input weights bias?",
        signatures(_FLOAT, "int8 int8|int4 int32 -> int8", "int16 int8 int64 -> int16"),
        never(lambda call: None in call.node.inputs, "with a bias marked as omitted (-1)"),
        _IMAGES,
        _MOVING,
        never(_wrong_multiplier, "whose depth_multiplier is not the ratio of its channels"),
        _SCALED,
        _channels_along(3),
    ),
    "TRANSPOSE_CONV": Kernel(
        "output_shape weights input bias?",
        signatures(
            "* float32 -> float32", "* int8 int8 int32 -> int8", "* int8 int16 int16|int64 -> int16"
        ),
        _IMAGES,
        _MOVING,
        _SCALED,
        _channels_along(0),
    ),
}

_PRODUCTS = {
    "FULLY_CONNECTED": Kernel(
        "input weights bias?",
        signatures(_FLOAT, "int8 int8|int4 int32 -> int8", "int16 int8 int32|int64 -> int16"),
        option("weights_format", "DEFAULT"),
        _SCALED,
        for_types("int4", one_scale("weights"), of="weights"),
        for_types(
            QUANTIZED,
            when(
                _per_tensor,
                never(
                    _bias_off_scale, "for a bias whose scale is not the input's times the weights'"
                ),
            ),
        ),
    ),
    "BATCH_MATMUL": Kernel(
        "input second_input",
        signatures("T -> T", T="float32 int8 int16"),
        rank("input second_input", 2, 5),
        for_types(QUANTIZED, scaled("input second_input output")),
        for_types("int16", zero_point("input second_input output")),
    ),
}

_RECURRENT = {
    "SVDF": Kernel(
        "input weights time_weights bias state",
        signatures(
            _FLOAT, "int8 int8 int16 int32 int16 -> int8", "int8 int8 int8 int32 int8 -> int8"
        ),
        rank("input weights time_weights state output", 2, 2),
        variable("state"),
        _SCALED,
        for_types(
            "int8",
            never(
                _svdf_bias_off_scale,
                "for a bias whose scale is not the state's times the time weights'",
            ),
        ),
    ),
    "UNIDIRECTIONAL_SEQUENCE_LSTM": Kernel(
        f"""input {_gates("weights")} {_gates("recurrent_weights")} {_optional(_PEEPHOLES)}
        {_gates("bias")} {_optional(_PROJECTION)} output_state cell_state
        {_optional(_gates("normalization"))}""",
        signatures(
            _lstm_types("float32", "float32", "float32", "float32"),
            _lstm_types("int8", "int8", "int32", "int16"),
            _lstm_types("int16", "int8", "int64", "int16"),
        ),
        never(lambda call: len(call.node.inputs) != 24, "with fewer than 24 operands"),
        absent(f"{_PEEPHOLES} {_PROJECTION} {_gates('normalization')}"),
        rank("input output", 3, 3),
        variable("output_state cell_state"),
        for_types(QUANTIZED, scaled(f"input output_state cell_state {_gates('weights')}")),
    ),
}

KERNELS = table(_WINDOWS | _PRODUCTS | _RECURRENT)
