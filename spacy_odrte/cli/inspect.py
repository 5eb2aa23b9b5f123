import json
from pathlib import Path
from typing import Annotated

import typer

from ..errors import UserError
from ..files.terminal import printable
from ..formats.options import ReadOptions
from .options import AsJson, Lang, SchemaFile, file, reads_data

COUNTS = "texts", "relations", "entity_types", "patterns"
RECALLS = {"best_recall": "Best possible recall", "dev_best_recall": "Best possible recall on dev"}


@reads_data
def inspect(
    data: Annotated[Path, typer.Argument(help="Annotated texts.")],
    dev: Annotated[Path | None, typer.Option(help="Dev data to check against DATA.")] = None,
    schema_file: SchemaFile = None,
    draft_schema: Annotated[
        Path | None, typer.Option(parser=file, help="Write a schema of DATA to this new file.")
    ] = None,
    lang: Lang = "en",
    as_json: AsJson = False,
    *,
    options: ReadOptions,
) -> None:
    """Show what is in a data set, and what is wrong with it."""
    from ..evaluation import inspection
    from ..formats.findings import KINDS
    from ..formats.schema_file import read_schema
    from ..pipes.loading import blank_pipeline

    if draft_schema is not None and draft_schema.exists():
        raise UserError(f"{draft_schema} exists, and may hold your edits. Choose a new name.")
    schema = None if schema_file is None else read_schema(schema_file)
    report = inspection.inspect(data, blank_pipeline(lang), dev, options, schema, draft_schema)
    if as_json:
        print(json.dumps(report))
        return
    for section in filter(report.get, COUNTS):
        print(section.replace("_", " ").capitalize())
        for name, number in report[section].items():
            print(f"{number:8}  {name if name.isprintable() else repr(name)}")
    print("Lengths in tokens")
    for name, own in report["lengths"].items():
        print(f"{name:>8}  " + ", ".join(f"{key} {number}" for key, number in own.items()))
    findings = {kind: found for kind, found in report["findings"].items() if found["count"]}
    print("Findings" if findings else "No findings")
    for kind, found in findings.items():
        print(f"{found['count']:8}  {KINDS[kind]}, such as {printable(found['example'])}")
    if "inside_token" in findings:
        print(f"The tokens are those of --lang {lang}.")
    for key, heading in RECALLS.items():
        if report.get(key) is not None:
            print(f"{heading}: {report[key]:.1%}")
