"""Where sentences begin, for cutting windows."""

import re

from spacy.attrs import SENT_START
from spacy.pipeline import Sentencizer
from spacy.tokens import Doc, Token

_SENTENCIZER = Sentencizer()
_LIST_MARKER = re.compile(r"[-*•–#]+|\d{1,2}[.)]")
# Words after which a full stop ends no sentence: initials, titles, and short forms like "Ft".
_ABBREVIATION = re.compile(r"[A-Z][b-df-hj-np-tv-xz]{0,3}|Capt|Col|Gen|Gov|Maj|Pres|Prof|Rev|Sen")


def sentence_starts(doc: Doc, spaces: list[int]) -> set[int]:
    """Return the tokens that begin a sentence: the document's own, or else by punctuation.

    A paragraph or a list item always begins a sentence. `spaces` are the whitespace tokens.
    """
    if doc.has_annotation("SENT_START"):
        starts = {i for i, value in enumerate(doc.to_array(SENT_START).tolist()) if value == 1}
    else:
        guesses = _SENTENCIZER.predict([doc])[0]
        starts = {i for i, opens in enumerate(guesses) if opens and not _continues(doc, i)}
    return starts | {i for i in spaces if _breaks_text(doc[i])}


def break_starts(doc: Doc) -> list[int]:
    """Return the first token of each paragraph and list item, apart from the document's first."""
    return [token.i + 1 for token in doc[:-1] if token.is_space and _breaks_text(token)]


def _continues(doc: Doc, i: int) -> bool:
    """Whether the stop before token `i` is part of a name, as in "Yahoo! bought" or "Sgt. Holt"."""
    if i < 2:
        return False
    word, stop = doc[i - 2], doc[i - 1]
    if stop.text == ".":
        return not word.whitespace_ and _ABBREVIATION.fullmatch(word.text) is not None
    return doc[i].is_lower


def _breaks_text(space: Token) -> bool:
    lines, following = space.text.count("\n"), space.doc[space.i + 1 : space.i + 4].text.split()
    return lines > 1 or bool(lines and following and _LIST_MARKER.fullmatch(following[0]))
