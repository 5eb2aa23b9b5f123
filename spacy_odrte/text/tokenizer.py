"""spaCy's rule-based tokenizer, made to take linear time on long runs of punctuation or emoji.

spaCy strips one prefix and one suffix at a time from a run of characters without whitespace, and
then scans the whole run again. Its patterns also scan again from every colon, and from every dot
in a row of dots. We cut such runs into short parts first. Other text gets exactly spaCy's tokens.
"""

import re
from collections.abc import Callable, Iterator
from itertools import pairwise

from spacy.attrs import NORM
from spacy.language import Language, create_tokenizer
from spacy.tokenizer import Tokenizer
from spacy.tokens import Doc

LONG_RUN = re.compile(r"(?<!\S)\S{200,}")
MANY_DOTS = re.compile(r"\.{256}(?=\.)")
AFFIXES_PER_PART = 32
COLONS_PER_PART = 64
# How many characters at each end of a run are searched for an affix.
AFFIX_WINDOW = 16


class LinearTokenizer(Tokenizer):
    """A `Tokenizer` with the same rules, settings and saved form, which cuts slow runs first."""

    def __call__(self, text: str) -> Doc:
        tokenize = super().__call__
        cuts = {cut for run in LONG_RUN.finditer(text) for cut in self._cuts(text, *run.span())}
        if not cuts:
            return tokenize(text)
        parts = [tokenize(text[a:b]) for a, b in pairwise(sorted({0, *cuts, len(text)}))]
        return Doc.from_docs(parts, ensure_whitespace=False, attrs=[NORM])

    def _cuts(self, text: str, start: int, end: int) -> Iterator[int]:
        colons = [i for i in range(start, end) if text[i] == ":"]
        dots = [match.end() for match in MANY_DOTS.finditer(text, start, end)]
        cuts = sorted(colons[COLONS_PER_PART::COLONS_PER_PART] + dots)
        yield from cuts
        for part in pairwise([start, *cuts, end]):
            yield from self._cuts_between_affixes(text, *part)

    def _cuts_between_affixes(self, text: str, start: int, end: int) -> Iterator[int]:
        """Strip affixes from both ends as spaCy does, and cut after every `AFFIXES_PER_PART`."""
        rounds = 0
        while end - start > 2 * AFFIX_WINDOW:
            prefix = self.find_prefix(text[start : start + AFFIX_WINDOW])
            suffix = self.find_suffix(text[end - AFFIX_WINDOW : end])
            if not prefix and not suffix:
                return
            start, end, rounds = start + prefix, end - suffix, rounds + 1
            if rounds % AFFIXES_PER_PART == 0:
                yield from [start] * bool(prefix) + [end] * bool(suffix)


def _linear_copy(tokenizer: Tokenizer) -> LinearTokenizer:
    _, arguments, *_ = tokenizer.__reduce__()
    return LinearTokenizer(*arguments, faster_heuristics=tokenizer.faster_heuristics)


def build_tokenizer() -> Callable[[Language], Tokenizer]:
    """Build `spacy-odrte.Tokenizer.v1`, which takes the place of `spacy.Tokenizer.v1`."""
    return lambda nlp: _linear_copy(create_tokenizer()(nlp))


def use_linear_tokenizer(nlp: Language) -> None:
    """Replace spaCy's standard tokenizer, in the config too. Any other kind is left as it is."""
    settings = nlp.config["nlp"]["tokenizer"]
    if type(nlp.tokenizer) is Tokenizer and settings["@tokenizers"] == "spacy.Tokenizer.v1":
        nlp.tokenizer = _linear_copy(nlp.tokenizer)
        settings["@tokenizers"] = "spacy-odrte.Tokenizer.v1"
