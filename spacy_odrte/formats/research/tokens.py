"""Turning the token offsets of research formats into character offsets."""

from collections.abc import Sequence
from itertools import accumulate, chain
from typing import Any, cast

from ...data.records import Mention
from ...data.structure import with_clusters
from ...data.triples import Place
from ..fields import FieldError
from ..offsets import Stretch, mention_at


class Tokens:
    """A text that is given as sentences of tokens, and is read as the tokens joined by spaces."""

    def __init__(self, sentences: Sequence[Sequence[str]]) -> None:
        tokens = list(chain.from_iterable(sentences))
        self.text = " ".join(tokens)
        self.starts = list(accumulate((len(token) + 1 for token in tokens), initial=0))
        # Each sentence's first token, and then the number of tokens.
        self.firsts = list(accumulate(map(len, sentences), initial=0))

    def mention(self, start: int, end: int, label: str, field: str) -> Mention:
        """Return the mention that runs from the token `start` up to the token `end`."""
        if not 0 <= start < end < len(self.starts):
            raise FieldError(
                field,
                f"tokens {start} to {end - 1} are not a stretch of the {len(self.starts) - 1} "
                "tokens, which count from 0. Correct the offsets.",
            )
        stretch = Stretch(self.starts[start], self.starts[end] - 1)
        return mention_at(self.text, stretch, label, field)

    def document_fields(self, clusters: list[list[Mention]] | None) -> dict[str, Any]:
        """Return the native file's `sentence_starts`, and its `clusters` if there are any."""
        fields = {"sentence_starts": [self.starts[i] for i in sorted({*self.firsts})[:-1]]}
        if clusters is None:
            return fields
        places = [[cast(Place, each[1:]) for each in cluster] for cluster in clusters if cluster]
        return with_clusters(fields, self.text, places)
