from pathlib import Path
from typing import Annotated

import typer

from ..choices import preset_names
from ..files.terminal import printable
from ..formats.options import ReadOptions
from .console import track
from .options import Encoder, Epochs, GpuId, Lang, Settings, parse_settings, reads_data


@reads_data
def train(
    data: Annotated[Path, typer.Argument(metavar="TRAIN", help="Annotated texts.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder for model-best.")],
    dev: Annotated[
        str, typer.Option(help="Texts to choose the model on. Default: a tenth of TRAIN.")
    ] = "",
    preset: Annotated[
        str, typer.Option(help=f"{', '.join(preset_names())}, or a .cfg file.")
    ] = "fast",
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
    from ..training import loop as training
    from ..training import presets

    best = training.train(
        presets.load_preset(preset, lang=lang, encoder=encoder, settings=parse_settings(settings)),
        data,
        output,
        dev_path=Path(dev) if dev else None,
        options=options,
        epochs=epochs,
        gpu_id=gpu_id,
        resume=resume,
        overwrite=overwrite,
        track=track,
    )
    print(printable(str(best)))
