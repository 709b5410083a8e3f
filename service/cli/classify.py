"""motecast classify"""

from pathlib import Path
from typing import Annotated

import typer

from motecast.service.cli.console import progress, say
from motecast.service.cli.encoder_options import EncoderFolder, FineTune, Output, RecentSteps
from motecast.service.cli.options import Device, DeviceName, File, with_model_options
from motecast.service.errors import InvalidError
from motecast.service.series.settings import Settings
from motecast.service.tables.options import TableOptions
from motecast.service.tables.table import Table, some_of


def _table_and_labels(
    file: Path, layout: TableOptions, labels: Path | None, column: str | None
) -> tuple[Table, dict[str, str]]:
    from motecast.service.cli.reading import read_file
    from motecast.service.offline import labelling

    if labels and column:
        raise InvalidError("give --labels or --label-column, not both")
    if labels:
        table = read_file(file, layout)
        ids = [series.id for series in table.series]
        given = labelling.labels_in_file(labels, ids)
        if unknown := sorted(given.keys() - set(ids)):
            say(f"Labelled, but not in {file.name}: {some_of(unknown)}.")
        return table, given
    try:
        table = read_file(file, layout.model_copy(update={"covariates": (column or "label",)}))
    except InvalidError as error:
        message = str(error).replace("--covariates", "--label-column")
        raise InvalidError(message + ". Or give --labels CSV" * (message != str(error))) from None
    return table, labelling.labels_in_column(table)


@with_model_options
def classify(
    file: File,
    settings: Settings,
    layout: TableOptions,
    labels: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, metavar="CSV", help="Lines of id,label.")
    ] = None,
    label_column: Annotated[
        str | None, typer.Option(metavar="NAME", help="Or the column of a long file that has them. Default: label.")
    ] = None,
    encoder: EncoderFolder = None,
    fine_tune: FineTune = False,
    steps: RecentSteps = 4096,
    output: Output = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1)] = 0,
    device: Device = DeviceName.auto,
) -> None:
    """Learn classes from a few labelled series, report accuracy and AUROC, and label the other series as CSV."""
    import numpy as np

    from motecast.models.representation.classifier import FOLDS, Classifier
    from motecast.service.cli import encoding, files
    from motecast.service.offline.classifying import report_of
    from motecast.service.offline.labelling import class_names
    from motecast.service.tables.writer import as_text, write_csv

    if output and labels and output.resolve() == labels.resolve():
        raise InvalidError(f"--output {output} is the file of labels; choose another name")
    network = encoding.encoder_for(encoder, settings, device)
    table, given = _table_and_labels(file, layout, labels, label_column)
    with files.output_to(output, file) as destination:
        ids, stretches, vectors = encoding.embedded(table, settings, network, steps)
        is_labelled = np.array([series_id in given for series_id in ids])
        labelled, others = np.flatnonzero(is_labelled), np.flatnonzero(~is_labelled)
        names = class_names(given[ids[i]] for i in labelled)
        classes = np.array([names.index(given[ids[i]]) for i in labelled])
        classifier = Classifier(network, stretches, vectors.astype(np.float64), fine_tune=fine_tune, seed=seed)
        with progress("Learning", FOLDS + 1) as bar:
            tested = classifier.cross_validated(labelled, classes, bar.advance)
            predicted = classifier.predict(labelled, classes, others) if len(others) else tested[:0]
        if len(others) or output:
            lines = (
                (as_text(ids[i]), as_text(names[chances.argmax()]), round(chances.max(), 4))
                for i, chances in zip(others, predicted, strict=True)
            )
            write_csv([("unique_id", "label", "probability"), *lines], destination)
    # The report makes way where standard output holds the CSV.
    show = say if len(others) and not output else print
    show(report_of(tested, classes, "a fine-tuned encoder" if fine_tune else "a probe"))
