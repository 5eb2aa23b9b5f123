import json
from pathlib import Path
from typing import Annotated, Any

import typer

from ..choices import preset_names
from ..errors import UserError
from .console import track
from .options import Format, GpuId, Lang


def train(
    data: Annotated[Path, typer.Argument(metavar="TRAIN", help="Annotated texts.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder for model-best.")],
    dev: Annotated[
        str, typer.Option(help="Texts to choose the model on. Default: a tenth of TRAIN.")
    ] = "",
    format: Format = None,
    preset: Annotated[str, typer.Option(help=", ".join(preset_names()))] = "fast",
    lang: Lang = "en",
    encoder: Annotated[str | None, typer.Option(help="A Hugging Face model or folder.")] = None,
    epochs: Annotated[int, typer.Option(min=0, help="0 suits the size of the data.")] = 0,
    gpu_id: GpuId = -1,
    resume: Annotated[bool, typer.Option("--resume", help="Continue an interrupted run.")] = False,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace a model in the output folder.")
    ] = False,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Override the config: system.seed=1."),
    ] = None,
) -> None:
    """Train a pipeline, and print the folder that holds it."""
    from ..workflows import presets, training

    overrides = dict(map(_parse_setting, settings or ()))
    for key in overrides:
        training.check_setting(key)
    best = training.train(
        presets.load_preset(preset, lang=lang, encoder=encoder, settings=overrides),
        data,
        output,
        dev_path=Path(dev) if dev else None,
        format=format,
        epochs=epochs,
        gpu_id=gpu_id,
        resume=resume,
        overwrite=overwrite,
        track=track,
    )
    print(best)


def _parse_setting(setting: str) -> tuple[str, Any]:
    key, equals, value = setting.partition("=")
    if not equals or "." not in key:
        raise UserError(f"--set takes SECTION.KEY=VALUE, such as system.seed=1, not {setting!r}.")
    try:
        return key, json.loads(value)
    except ValueError:
        return key, value
