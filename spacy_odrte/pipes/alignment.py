"""Gold annotation on the pipeline's own words."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence

from spacy.training import Example

from ..errors import UserError, logger
from ..text.words import Words

UNALIGNED = "an entity is missing from the text, or begins or ends inside a token"


class Alignment:
    """The texts of an example may differ in whitespace, so characters are counted without it."""

    def __init__(self, example: Example) -> None:
        self.words, self._gold = Words(example.predicted), Words(example.reference)
        if self._gold.letters_before[-1] != self.words.letters_before[-1]:
            opening = example.reference.text[:80]
            raise UserError(f"An example's two documents differ in text: {opening!r}")

    def locate(self, start: int, end: int) -> tuple[int, int] | None:
        """The first and last word of the reference's characters, or None if one is cut."""
        return self.words.locate(self._gold.count_letters(start), self._gold.count_letters(end))

    def word_at(self, char: int) -> int:
        return bisect_right(self.words.letters_before, self._gold.count_letters(char)) - 1


def report_lost(triples: Sequence[tuple[str, str, str]], total: int, reason: str) -> None:
    if triples:
        message = "%d of %d training triples cannot be learned, such as %s: %s."
        logger.warning(message, len(triples), total, triples[0], reason)


def relation_id(ids: Mapping[str, int], relation: str) -> int:
    if relation not in ids:
        raise UserError(
            f"The relation {relation!r} is not one of the component's labels. "
            "Include it in the examples given to nlp.initialize, or add it with add_label."
        )
    return ids[relation]
