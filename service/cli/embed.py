"""motecast embed"""

from motecast.service.cli.encoder_options import EncoderFolder, Output, RecentSteps
from motecast.service.cli.options import Device, DeviceName, File, with_model_options
from motecast.service.series.settings import Settings
from motecast.service.tables.options import TableOptions


@with_model_options
def embed(
    file: File,
    settings: Settings,
    layout: TableOptions,
    encoder: EncoderFolder = None,
    steps: RecentSteps = 512,
    output: Output = None,
    device: Device = DeviceName.auto,
) -> None:
    """Write one unit vector for each series in a file, as CSV. Series that behave alike lie close together."""
    from motecast.service.cli import encoding, files
    from motecast.service.cli.reading import read_file
    from motecast.service.tables.writer import as_text, write_csv

    network = encoding.encoder_for(encoder, settings, device)
    with files.output_to(output, file) as destination:
        ids, _, vectors = encoding.embedded(read_file(file, layout), settings, network, steps)
        write_csv([("unique_id", *(f"e{i}" for i in range(vectors.shape[1])))], destination)
        write_csv(((as_text(name), *vector) for name, vector in zip(ids, vectors, strict=True)), destination)
