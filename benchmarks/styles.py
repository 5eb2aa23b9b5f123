"""How a model's F1 changes when the same texts are written differently.

python -m benchmarks.styles training/webnlg/fast/model-best assets/webnlg/test.jsonl
"""

import argparse
import re
from collections.abc import Callable
from pathlib import Path

from spacy.language import Language
from spacy.training import Example

from spacy_odrte.data.triples import store_rows, stored_rows, unplaced_triples
from spacy_odrte.evaluation.report import evaluate
from spacy_odrte.formats.corpus import read_examples
from spacy_odrte.pipes.loading import load_pipeline

from .timing import print_table

# A style says what becomes of each character of a text, so that the gold offsets can follow.
Style = Callable[[str], list[str]]


def replacing(*rules: tuple[str, str]) -> Style:
    """Make a style that puts a string in place of each match of a pattern."""

    def style(text: str) -> list[str]:
        characters = list(text)
        for pattern, new in rules:
            for match in re.finditer(pattern, text):
                characters[match.start() : match.end()] = [new] + [""] * (len(match[0]) - 1)
        return characters

    return style


STYLES: dict[str, Style] = {
    "as is": list,
    "lower case": lambda text: [character.lower() for character in text],
    "capitals": lambda text: [character.upper() for character in text],
    "natural spacing": replacing((r" (?=[,.;:!?%)\]]|'s\b|n't\b|'')|(?<=[(\[$]) |(?<=``) ", "")),
    "typographic quotes and dashes": replacing(
        ("'", "’"), ("`", "‘"), ('``|(?<!\\S)"', "“"), ("''|(?<=\\S)\"", "”"), ("--?", "–")
    ),
}


def restyled(example: Example, style: Style, nlp: Language) -> Example:
    characters = style(example.reference.text)
    offsets = [0]
    for character in characters:
        offsets.append(offsets[-1] + len(character))
    reference = nlp.make_doc("".join(characters))
    rows = [
        row._replace(**{name: offsets[getattr(row, name)] for name in row._fields[:4]})
        for row in stored_rows(example.reference)
    ]
    store_rows(reference, rows, unplaced_triples(example.reference))
    return Example(nlp.make_doc(reference.text), reference)


def main() -> None:
    parser = argparse.ArgumentParser(description="Score a model on restyled texts.")
    parser.add_argument("model")
    parser.add_argument("data", type=Path)
    arguments = parser.parse_args()
    nlp = load_pipeline(arguments.model)
    examples = read_examples(arguments.data, nlp)
    rows = [
        [name, f"{100 * evaluate(nlp, [restyled(eg, style, nlp) for eg in examples])['f1']:.1f}"]
        for name, style in STYLES.items()
    ]
    print_table(["style", "F1"], rows)


if __name__ == "__main__":
    main()
