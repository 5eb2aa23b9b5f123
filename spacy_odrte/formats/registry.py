"""Every format: how it is recognised, how it is read and how it is written.

A file's extension gives its `FileType`. The keys of each JSON or Parquet record then give its
`Layout`. To add a format, write its module and list it here.
"""

import re
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import UserError
from ..files.paths import kind_of


class Lazy(NamedTuple):
    """A function that is imported when first called, so that `odrte --help` stays quick."""

    module: str
    function: str

    def load(self) -> Callable[..., Any]:
        return getattr(import_module(self.module, __package__), self.function)

    def __call__(self, *arguments: Any) -> Any:
        return self.load()(*arguments)


class FileType(NamedTuple):
    suffixes: tuple[str, ...]
    # Both take an `InputFile` and give records. By default the texts are those that `read` gives.
    read: Lazy | None = None
    read_texts: Lazy | None = None
    # It takes the records and a binary stream, and then a pipeline if it `needs_tokenizer`.
    write: Lazy | None = None
    needs_tokenizer: bool = False
    # Whether a text that is not annotated leaves no trace in the output.
    writes_only_triples: bool = False
    # Whether it must be a plain file on disk, and so cannot be gzipped or in a zip file.
    needs_plain_file: bool = False
    # Given input files of this type, it returns a writer that keeps their columns as they are.
    copying_writer: Lazy | None = None
    # Whether a file in the same folder only describes the data.
    is_side_file: Callable[[Path], bool] = lambda path: False


JSON = FileType(
    (".jsonl", ".ndjson"),
    Lazy(".json_records", "read"),
    Lazy(".json_records", "read_texts"),
    Lazy(".native", "write_lines"),
)
JSON_ARRAY = JSON._replace(suffixes=(".json",), write=Lazy(".native", "write_array"))
PARQUET = FileType(
    (".parquet",),
    Lazy(".parquet", "read"),
    Lazy(".parquet", "read_texts"),
    Lazy(".parquet", "write"),
    needs_plain_file=True,
    copying_writer=Lazy(".parquet", "copying_writer"),
    # Spark leaves _SUCCESS and _temporary, and a Hugging Face data set has a card.
    is_side_file=lambda path: path.name == "README.md" or any(p[0] == "_" for p in path.parts),
)
DOCBIN = FileType(
    (".spacy",), Lazy(".docbin", "read"), write=Lazy(".docbin", "write"), needs_tokenizer=True
)
CSV = FileType(
    (".csv",),
    Lazy(".sheets.reader", "read"),
    Lazy(".sheets.reader", "read_texts"),
    Lazy(".sheets.writer", "write_csv"),
    writes_only_triples=True,
)
TSV = CSV._replace(suffixes=(".tsv",), write=Lazy(".sheets.writer", "write_tsv"))
BRAT = FileType((".ann",), Lazy(".tools.brat", "read"), needs_plain_file=True)
ONF = FileType((".onf",), Lazy(".onf.reader", "read"))
TEXT = FileType((".txt", ".text", ".md", ""), read_texts=Lazy(".input_file", "read_whole"))
FILE_TYPES = (
    *(JSON, JSON_ARRAY, PARQUET, DOCBIN, CSV, TSV, BRAT, ONF, TEXT),
    FileType((".ttl",), write=Lazy("..graph.turtle", "write"), writes_only_triples=True),
    FileType((".graphml",), write=Lazy("..graph.graphml", "write"), writes_only_triples=True),
    FileType((".html", ".htm"), write=Lazy("..extraction.writing", "write_page")),
)
# The types that are looked for in a folder of annotated data, and in a folder of texts.
DATA_TYPES = JSON, JSON_ARRAY, PARQUET, DOCBIN, CSV, TSV, BRAT
TEXT_TYPES = JSON, JSON_ARRAY, PARQUET, DOCBIN, CSV, TSV, ONF, TEXT
OUTPUT_SUFFIXES = [each.suffixes[0] for each in FILE_TYPES if each.write]


def type_of(path: Path) -> FileType | None:
    return next((each for each in FILE_TYPES if kind_of(path) in each.suffixes), None)


class Layout(NamedTuple):
    # It takes an object and its place, and returns a record.
    parse: Lazy
    # A key that settles the layout.
    marker: str | None = None
    # The test for an object without any marker. The first layout to pass it is taken.
    matches: Callable[[dict[str, Any]], bool] = lambda value: False


def _first_keys(items: Any) -> set[str]:
    is_filled = isinstance(items, list) and items and isinstance(items[0], dict)
    return set(items[0]) if is_filled else set()


def _is_label_studio(value: dict[str, Any]) -> bool:
    has_annotations = bool(value.keys() & {"annotations", "completions"})
    return "data" in value and (has_annotations or "text" not in value)


def _is_prodigy(value: dict[str, Any]) -> bool:
    return {"text", "relations"} <= value.keys() and bool(
        value.keys() & {"answer", "spans"}
        or _first_keys(value["relations"]) & {"child", "child_span"}
        or (_first_keys(value.get("tokens")) and not _is_doccano(value))
    )


def _is_doccano(value: dict[str, Any]) -> bool:
    return "relations" in value and (
        not value.keys() & {"sentences", "sents", "tokens"}
        or "from_id" in _first_keys(value["relations"])
        or "start_offset" in _first_keys(value.get("entities"))
    )


def _has_tokens_in(key: str) -> Callable[[dict[str, Any]], bool]:
    return lambda value: key in value and ("relations" in value or "text" not in value)


LAYOUTS = {
    "native": Layout(Lazy(".native", "parse"), "triples"),
    "casrel": Layout(Lazy(".research.casrel", "parse"), "triple_list"),
    "tplinker": Layout(Lazy(".research.tplinker", "parse"), "relation_list"),
    "duie": Layout(Lazy(".research.duie", "parse"), "spo_list"),
    "label-studio": Layout(Lazy(".tools.label_studio", "parse"), None, _is_label_studio),
    "prodigy": Layout(Lazy(".tools.prodigy", "parse"), "_input_hash", _is_prodigy),
    "doccano": Layout(Lazy(".tools.doccano", "parse"), None, _is_doccano),
    "dygie": Layout(Lazy(".research.dygie", "parse"), None, _has_tokens_in("sentences")),
    "docred": Layout(Lazy(".research.docred", "parse"), "vertexSet", _has_tokens_in("sents")),
    "spert": Layout(Lazy(".research.spert", "parse"), None, _has_tokens_in("tokens")),
}


def recognise(value: dict[str, Any]) -> str:
    """Return the name of an object's layout."""
    marked = [name for name, layout in LAYOUTS.items() if layout.marker in value]
    matching = (name for name, layout in LAYOUTS.items() if layout.matches(value))
    return marked[0] if marked else next(matching, "native")


# The names that --from takes, each with the types of file that may hold that format.
FORMATS: dict[str, tuple[FileType, ...]] = {
    **dict.fromkeys(LAYOUTS, (JSON, JSON_ARRAY, PARQUET)),
    "brat": (BRAT,),
    "csv": (CSV, TSV),
    "docbin": (DOCBIN,),
}
_ALIASES = {"labelstudio": "label-studio", "dygiepp": "dygie", "spacy": "docbin", "tsv": "csv"}


def format_named(name: str | None) -> str | None:
    """Look up a format by a name in any case and punctuation, such as "Label Studio"."""
    if not name:
        return None
    letters = re.sub("[^a-z]", "", name.lower())
    if (format := _ALIASES.get(letters, letters)) not in FORMATS:
        raise UserError(f"There is no format {name!r}. Choose from {', '.join(FORMATS)}.")
    return format
