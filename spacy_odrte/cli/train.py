from pathlib import Path
from typing import Annotated

import typer

from ..choices import preset_names
from ..errors import UserError
from ..files.terminal import printable
from ..formats.options import ReadOptions
from .console import track
from .options import Encoder, Epochs, GpuId, Lang, SchemaFile, Settings, parse_settings, reads_data


@reads_data
def train(
    data: Annotated[Path, typer.Argument(metavar="TRAIN", help="Annotated texts.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder for model-best.")],
    dev: Annotated[
        str, typer.Option(help="Texts to choose the model on. Default: a tenth of TRAIN.")
    ] = "",
    preset: Annotated[
        str | None,
        typer.Option(help=f"{', '.join(preset_names())}, or a .cfg file. Default: fast."),
    ] = None,
    init_from: Annotated[
        str, typer.Option(metavar="MODEL", help="A trained pipeline to continue from, or none.")
    ] = "none",
    schema_file: SchemaFile = None,
    lang: Lang = "en",
    encoder: Encoder = None,
    epochs: Epochs = 0,
    gpu_id: GpuId = -1,
    resume: Annotated[bool, typer.Option("--resume", help="Continue an interrupted run.")] = False,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace a model in the output folder.")
    ] = False,
    settings: Settings = None,
    *,
    options: ReadOptions,
) -> None:
    """Train a pipeline, and print the folder that holds it."""
    from ..formats.schema_file import read_schema
    from ..training import loop as training
    from ..training import presets

    overrides = parse_settings(settings)
    if init_from == "none":
        config = presets.load_preset(
            preset or "fast", lang=lang, encoder=encoder, settings=overrides
        )
    elif encoder is not None:
        raise UserError("With --init-from, the model brings its own encoder. Drop --encoder.")
    else:
        config = presets.continue_from(init_from, preset, overrides)
    best = training.train(
        config,
        data,
        output,
        dev_path=Path(dev) if dev else None,
        options=options,
        schema=None if schema_file is None else read_schema(schema_file),
        epochs=epochs,
        gpu_id=gpu_id,
        resume=resume,
        overwrite=overwrite,
        track=track,
    )
    print(printable(str(best)))
