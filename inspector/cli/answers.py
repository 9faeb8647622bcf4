"""`inspector cost`, `inspector memory` and `inspector check`."""

from collections.abc import Callable
from typing import Annotated

from typer import Exit, Option

from inspector.cli import options
from inspector.cli.options import emit, open_model
from inspector.files import atomic_output


def cost(
    model: options.ModelPath,
    shape: options.ShapeOptions = None,
    weights: options.WeightsPath = None,
    as_json: options.Json = False,
    output: options.Output = None,
) -> None:
    """Print the MACs, parameters and bytes of a model, its groups and its nodes."""
    loaded = open_model(model, shape, weights)
    emit(loaded.cost(), as_json, output, loaded)


def memory(
    model: options.ModelPath,
    budget: Annotated[
        str | None, Option(metavar="SIZE", help="The RAM for the arena, as in 256KiB.")
    ] = None,
    shape: options.ShapeOptions = None,
    weights: options.WeightsPath = None,
    as_json: options.Json = False,
    output: options.Output = None,
) -> None:
    """Print the live peak, TFLite Micro's plan and the weights. -o FILE.svg draws the chart."""
    loaded = open_model(model, shape, weights)
    result = loaded.memory(budget)
    draws = output is not None and output.suffix.lower() == ".svg"
    if output is not None and draws:
        with atomic_output(output, protect=[loaded.origin.path]) as file:
            file.write(result.chart().encode())
    emit(result, as_json, None if draws else output, loaded)


def check(
    model: options.ModelPath,
    target: Annotated[str | None, Option(help="tflite-micro: also check its ops.")] = None,
    max_arena: Annotated[
        str | None, Option(metavar="SIZE", help="Fail unless the arena fits, as in 256KiB.")
    ] = None,
    max_macs: Annotated[
        str | None, Option(metavar="COUNT", help="Fail unless a run is within this, as in 10M.")
    ] = None,
    strict: Annotated[bool, Option("--strict", help="Fail on warnings too.")] = False,
    shape: options.ShapeOptions = None,
    weights: options.WeightsPath = None,
    as_json: options.Json = False,
    output: options.Output = None,
) -> None:
    """Look for faults in a model. The exit status is 1 if there is an error."""
    loaded = open_model(model, shape, weights)
    findings = loaded.check(target, max_arena=max_arena, max_macs=max_macs, strict=strict)
    emit(findings, as_json, output, loaded)
    if not findings.passed:
        raise Exit(1)


COMMANDS: tuple[Callable[..., None], ...] = (cost, memory, check)
