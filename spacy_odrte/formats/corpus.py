"""The `spacy-odrte.Corpus.v1` reader: training examples from any annotated format."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path

from spacy.errors import Errors
from spacy.language import Language
from spacy.pipeline import EntityRecognizer
from spacy.training import Example
from spacy.vocab import Vocab

from ..data.records import Record
from ..errors import UserError
from .options import DEFAULT_OPTIONS, BlankTexts, Merge, ReadOptions
from .reading import read_annotated


def none_annotated(path: Path, text_count: int) -> str:
    return (
        f"{path}: none of its {text_count} texts is annotated with triples. A JSON record needs a "
        '"triples" list, a tool\'s export must be one that holds relations (for Label Studio, JSON '
        "and not JSON-MIN; for doccano, a project with relation labeling), and a DocBin must be "
        "saved with store_user_data=True."
    )


def read_records(path: Path, vocab: Vocab, options: ReadOptions = DEFAULT_OPTIONS) -> list[Record]:
    """Read all the texts of `path`, of which at least one must be annotated."""
    records = list(read_annotated(path, vocab, options))
    if all(record.facts is None for record in records):
        raise UserError(none_annotated(path, len(records)))
    return records


def example_of(record: Record, nlp: Language) -> Example:
    predicted = record.tokenize(nlp)
    reference = record.annotate(predicted.copy()) if record.stored is None else record.stored
    return Example(predicted, record.set_ents(reference))


def check_entity_types(nlp: Language, examples: Iterable[Example], path: Path) -> None:
    """Refuse data from which an untrained `ner` in the pipeline could learn nothing."""
    untrained = [
        name
        for name, component in nlp.pipeline
        if isinstance(component, EntityRecognizer) and not component.labels
    ]
    if untrained and not any(example.reference.ents for example in examples):
        raise UserError(
            f"{path}: no entity has a type, so the component {untrained[0]!r} cannot learn. Give "
            'each entity a "label", or use a pipeline without that component.'
        )


def with_gold_entities(example: Example) -> Example:
    """Copy the reference's clusters and sentences to the predicted side, for `docre` to use."""
    predicted, reference = example.predicted.copy(), example.reference
    record = Record.of(reference, "", {})
    if reference.has_annotation("SENT_START"):
        record.fields["sentence_starts"] = [sentence.start_char for sentence in reference.sents]
    return Example(record.give_entities(predicted), reference)


def read_examples(
    path: Path, nlp: Language, options: ReadOptions = DEFAULT_OPTIONS
) -> list[Example]:
    return [example_of(record, nlp) for record in read_records(path, nlp.vocab, options)]


def build_corpus(
    path: Path | None,
    format: str | None = None,
    gold_entities: bool = False,
    columns: dict[str, str] | None = None,
    negative_labels: list[str] | None = None,
    blank_texts: BlankTexts = "auto",
    merge: Merge = "vote",
    annotated_for: list[str] | None = None,
) -> Callable[[Language], Iterator[Example]]:
    """Build the corpus reader. Its settings are those of `ReadOptions`, and `gold_entities`."""
    if path is None:
        raise ValueError(Errors.E913)
    options = ReadOptions.of(format, columns, negative_labels, blank_texts, merge, annotated_for)
    # spaCy calls the reader for every epoch and evaluation, but notices should appear only once.
    records = cache(lambda vocab: read_records(Path(path), vocab, options))

    def read(nlp: Language) -> Iterator[Example]:
        check_entity_types(nlp, (example_of(each, nlp) for each in records(nlp.vocab)), path)
        examples = (example_of(record, nlp) for record in records(nlp.vocab))
        return map(with_gold_entities, examples) if gold_entities else examples

    return read
