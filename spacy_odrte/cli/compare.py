import json
from pathlib import Path
from typing import Annotated, Any

import typer

from ..errors import UserError
from ..files.paths import kind_of
from ..formats.options import ReadOptions
from .console import print_table, track
from .options import (
    AsJson,
    Encoder,
    Epochs,
    FindEntities,
    GpuId,
    Lang,
    MatchRule,
    Settings,
    file,
    parse_settings,
    reads_data,
)


@reads_data
def compare(
    entries: Annotated[
        list[str],
        typer.Argument(
            metavar="CONFIG...",
            help="Presets or .cfg files, or one CSV file of scores. The first is the baseline.",
        ),
    ],
    train: Annotated[Path | None, typer.Option(help="Annotated texts to train on.")] = None,
    test: Annotated[Path | None, typer.Option(help="Annotated texts to score on.")] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The folder for the runs.")
    ] = None,
    dev: Annotated[
        Path | None, typer.Option(help="Texts to choose each model on. Default: a tenth of TRAIN.")
    ] = None,
    seeds: Annotated[int, typer.Option(min=1, help="The runs of each config.")] = 5,
    plot: Annotated[
        Path | None,
        typer.Option(parser=file, help="A .png, .svg or .pdf file to draw the scores in."),
    ] = None,
    discard_models: Annotated[
        bool, typer.Option("--discard-models", help="Keep only each run's scores.")
    ] = False,
    match: MatchRule = None,
    find_entities: FindEntities = False,
    lang: Lang = "en",
    encoder: Encoder = None,
    epochs: Epochs = 0,
    gpu_id: GpuId = -1,
    settings: Settings = None,
    as_json: AsJson = False,
    *,
    options: ReadOptions,
) -> None:
    """Compare configs over several seeds, with Student's t-test. A stopped run continues."""
    from ..formats.sheets.score_table import read_scores
    from ..pictures.score_plot import check_plot, plot_scores
    from ..scoring.significance import summarize

    if plot is not None:
        check_plot(plot)
    if len(entries) == 1 and kind_of(Path(entries[0])) in (".csv", ".tsv", ".txt"):
        scores = read_scores(Path(entries[0]))
    else:
        from ..files.writing import locking
        from ..training.comparison import Experiment
        from ..training.presets import load_preset

        names = [Path(entry).name.removesuffix(".cfg") for entry in entries]
        if len(names) < 2 or len({name.casefold() for name in names}) < len(names):
            raise UserError("Give two or more configs with different names, or a file of scores.")
        if train is None or test is None or output is None:
            raise UserError("Training the configs needs --train, --test and --output.")
        overrides = parse_settings(settings)
        configs = {
            name: load_preset(entry, lang=lang, encoder=encoder, settings=overrides)
            for name, entry in zip(names, entries, strict=True)
        }
        experiment = Experiment(
            train,
            test,
            output,
            dev,
            options,
            match,
            find_entities,
            epochs,
            gpu_id,
            discard_models,
            track,
        )
        with locking(output):
            scores = experiment.run(configs, seeds)
    if plot is not None:
        plot_scores(scores, plot)
    if as_json:
        print(json.dumps(summarize(scores)))
    else:
        print_summary(summarize(scores))


def print_summary(summary: dict[str, list[dict[str, Any]]]) -> None:
    headings = "Runs", "Mean", "95% interval", "Difference", "95% interval", "p"
    for metric, rows in summary.items():
        scale, lines = 100 if all(0 <= row["mean"] <= 1 for row in rows) else 1, []
        for row in rows:
            keys = "mean", "interval", "difference", "difference_interval"
            figures = (_figures(row.get(key), scale) for key in keys)
            lines.append([row["config"], str(row["runs"]), *figures, _p_value(row.get("p"))])
        print_table([metric, *headings], lines)


def _figures(value: float | list[float] | None, scale: int) -> str:
    values = [] if value is None else value if isinstance(value, list) else [value]
    return " to ".join(f"{scale * each:.2f}" for each in values)


def _p_value(p: float | None) -> str:
    return "" if p is None else "<.0001" if p < 0.0001 else f"{p:.4f}".removeprefix("0")
