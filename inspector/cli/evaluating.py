"""`inspector evaluate`."""

import sys
from typing import Annotated

from typer import Exit, Option

from inspector.cli import options
from inspector.cli.analyses import deliver
from inspector.cli.options import is_page, open_model, parse_reference, parse_scaling
from inspector.cli.thresholds import parse_share
from inspector.errors import InputError


def evaluate(
    model: options.ModelPath,
    files: options.SampleFiles = None,
    inputs: options.SampleOptions = None,
    labels: options.LabelsPath = None,
    scores: options.ScoresName = None,
    class_names: options.ClassNames = None,
    activations: Annotated[
        bool, Option("--activations", help="Gather each tensor's range, and the dead channels.")
    ] = False,
    min_accuracy: Annotated[
        str | None, Option(metavar="SHARE", help="Fail if the accuracy is lower, as in 85%.")
    ] = None,
    signature: options.SignatureName = None,
    arithmetic: options.ArithmeticName = "litert",
    scaling: options.ScalingText = None,
    resize: options.ResizeName = "stretch",
    bgr: options.Bgr = False,
    sample_rate: options.SampleRate = None,
    hop: options.Hop = None,
    shape: options.ShapeOptions = None,
    weights: options.WeightsPath = None,
    as_json: options.Json = False,
    output: options.Output = None,
) -> None:
    """Run a model over a data set, and print its accuracy, confusions and worst samples.

    -o FILE.csv writes a row for each sample, and -o FILE.html a report.
    """
    least = parse_share("--min-accuracy", min_accuracy)
    loaded = open_model(model, shape, weights, class_names=class_names)
    samples, truth = options.labelled_samples([*(files or ()), *(inputs or ())], labels, loaded)
    evaluation = loaded.evaluate(
        samples,
        truth,
        activations=activations or is_page(output),
        scores=None if scores is None else parse_reference(scores),
        signature=signature,
        arithmetic=arithmetic,
        scaling=parse_scaling(scaling),
        resize=resize,
        bgr=bgr,
        sample_rate=sample_rate,
        hop=hop,
    )
    accuracy = evaluation.accuracy
    if least is not None and accuracy is None:
        raise InputError("--min-accuracy needs class scores, and a label for every sample.")
    if output is not None and output.suffix.lower() == ".csv":
        evaluation.to_csv(output)
        output = None
    deliver(evaluation, as_json, output, loaded)
    if least is not None and accuracy is not None and round(accuracy - least, 9) < 0:
        print(f"The accuracy is {accuracy:.2%}, below {least:.2%}.", file=sys.stderr)
        raise Exit(1)
