"""A spreadsheet of scores: a row for each run, and a column for each config and metric."""

import csv
import io
import re
from itertools import zip_longest
from pathlib import Path

from ...choices import Scores
from ...errors import UserError, logger
from ...files.reading import read_lines
from ...files.writing import writing
from .spreadsheet import NoHeader, guard, number_in, read_rows, unguard

_HEADING = re.compile(r"(.+?)[\W_]+((?:thesis[\W_]+)?(?:ign[\W_]+)?f1|precision|recall)", re.I)
# Columns that only number the runs. "#1" is a first column without a heading, as pandas writes.
NUMBERINGS = {"seed", "run", "id", "#", "#1"}
SUMMARIES = {"mean", "average", "avg", "median", "sd", "std", "stdev", "total", "sum", "min", "max"}
NO_HEADER = "no row names two or more columns of scores. Head them as base_f1, anno_f1 and so on."


def _has_metrics(cells: list[str]) -> bool:
    return sum(_HEADING.fullmatch(cell) is not None for cell in cells) > 1


def _has_names(cells: list[str]) -> bool:
    filled = [cell for cell in cells if cell]
    return len(filled) > 1 and all(number_in(cell) is None for cell in filled)


def _rows(path: Path) -> list[tuple[str, dict[str, str]]]:
    """Read the rows. A title may look like a header, so headings with metrics are tried first."""
    lines = list(read_lines(path))
    try:
        return list(read_rows(lines, str(path), _has_metrics, NO_HEADER))
    except NoHeader:
        return list(read_rows(lines, str(path), _has_names, NO_HEADER))


def _columns(path: Path) -> dict[str, list[tuple[str, str]]]:
    """Return each column's filled cells with their places, in the file's order of columns."""
    columns: dict[str, list[tuple[str, str]]] = {}
    for place, cells in _rows(path):
        if (label := next(iter(cells.values()), "").strip().lower()) in SUMMARIES:
            logger.info("%s: skipping the row %r, which is not a run.", place, label)
            continue
        for heading, cell in cells.items():
            columns.setdefault(heading, []).extend([(place, cell)] if cell.strip() else [])
    return {name: own for name, own in columns.items() if own and name.lower() not in NUMBERINGS}


def read_scores(path: Path) -> Scores:
    """Read a file of scores. A heading that names no metric is a config with the metric "score"."""
    scores: Scores = {}
    columns = _columns(path)
    for heading, cells in columns.items():
        match = _HEADING.fullmatch(unguard(heading))
        if not match and _has_metrics([*columns]) and all(number_in(c) is None for _, c in cells):
            logger.info("%s: skipping the column %r, which has no score.", path, heading)
            continue
        if heading.startswith("#"):  # how a missing or repeated heading is shown
            raise UserError(f"{cells[0][0]}: column {heading} needs a heading of its own.")
        config, metric = match.groups() if match else (unguard(heading), "score")
        metric = re.sub(r"[\W_]+", "_", metric.lower())
        for place, cell in cells:
            if (value := number_in(cell)) is None:
                raise UserError(f"{place}: {cell!r} under {heading!r} is not a score.")
            scores.setdefault(metric, {}).setdefault(config, []).append(value)
    if not scores:
        raise UserError(f"{path}: there is no score under its headings.")
    return scores


def write_scores(scores: Scores, path: Path) -> None:
    columns = {f"{name}_{metric}": own for metric in scores for name, own in scores[metric].items()}
    table = io.StringIO()
    csv.writer(table).writerows([map(guard, columns), *zip_longest(*columns.values())])
    with writing(path) as stream:
        stream.write(table.getvalue().encode())
