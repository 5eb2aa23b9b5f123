"""What a user can say about how data is to be read."""

from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple, Self

from ..errors import UserError
from .registry import format_named

BlankTexts = Literal["auto", "negative", "unannotated"]
Merge = Literal["vote", "union"]
COLUMN_ROLES = (
    *("text", "head", "relation", "tail", "score"),
    *(f"{end}_{part}" for end in ("head", "tail") for part in ("label", "start", "end")),
)


class ReadOptions(NamedTuple):
    """The reading options that the commands and the corpus reader share."""

    # A name from the registry, or None to recognise each file.
    format: str | None = None
    # Pairs of a role and the heading of the column that holds it.
    columns: tuple[tuple[str, str], ...] = ()
    # Further relation labels that mean "no relation".
    negative_labels: tuple[str, ...] = ()
    # How to read a text without any relation, when it may not have been annotated yet.
    blank_texts: BlankTexts = "auto"
    # How to combine several annotations of one text.
    merge: Merge = "vote"
    # The only relations that the data was annotated for, where a record does not say.
    annotated_for: tuple[str, ...] = ()

    @classmethod
    def of(
        cls,
        format: str | None = None,
        columns: Mapping[str, str] | None = None,
        negative_labels: Iterable[str] | None = None,
        blank_texts: BlankTexts = "auto",
        merge: Merge = "vote",
        annotated_for: Iterable[str] | None = None,
    ) -> Self:
        """Check the options as a user gave them."""
        named = tuple(sorted((columns or {}).items()))
        for role, heading in named:
            if role not in COLUMN_ROLES or not heading.strip():
                raise UserError(
                    "Name a column as ROLE=HEADING, such as text=Sentence, where the role is one "
                    f"of {', '.join(COLUMN_ROLES)}. Found {role!r} with the heading {heading!r}."
                )
        return cls(
            format_named(format),
            named,
            tuple(negative_labels or ()),
            blank_texts,
            merge,
            tuple(annotated_for or ()),
        )


DEFAULT_OPTIONS = ReadOptions()
