"""A small reader of WordNet's database files, whose formats are in wndb(5) and senseidx(5)."""

import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

# The part of speech for each type digit of a sense key. Type 5 is a satellite adjective.
PARTS_OF_SPEECH = dict(zip("12345", "nvara", strict=True))
DATA_FILES = {"n": "data.noun", "v": "data.verb", "a": "data.adj", "r": "data.adv"}
INDEX_FILE = "index.sense"
_WORD = re.compile("[a-z]+")


class Sense(NamedTuple):
    number: int
    key: str
    offset: int
    frequency: int  # in SemCor


class Synset(NamedTuple):
    words: list[str]  # from its lemmas, definition and examples
    related: list[tuple[str, int]]  # part of speech and offset
    frames: set[int]  # a verb's sentence frames


class WordNet:
    def __init__(self, folder: Path) -> None:
        self._data = {pos: (folder / name).read_bytes() for pos, name in DATA_FILES.items()}
        self._lines: defaultdict[str, list[str]] = defaultdict(list)
        for line in (folder / INDEX_FILE).read_text("utf-8").splitlines():
            self._lines[line.partition("%")[0]].append(line)

    def senses(self, lemma: str, pos: str) -> list[Sense]:
        """Return a lemma's senses for a part of speech, commonest first."""
        return sorted(
            Sense(int(number), key, int(offset), int(count))
            for key, offset, number, count in map(str.split, self._lines.get(lemma, ()))
            if PARTS_OF_SPEECH[key[len(lemma) + 1]] == pos
        )

    def synset(self, pos: str, offset: int) -> Synset:
        data = self._data[pos]
        head, _, gloss = data[offset : data.index(b"\n", offset)].decode().partition("|")
        fields = head.split()
        after_lemmas = 4 + 2 * int(fields[3], 16)
        after_pointers = after_lemmas + 1 + 4 * int(fields[after_lemmas])
        pointers = fields[after_lemmas + 1 : after_pointers]
        targets = zip(pointers[2::4], pointers[1::4], strict=True)
        return Synset(
            words=_WORD.findall(" ".join([*fields[4:after_lemmas:2], gloss]).lower()),
            related=[(kind.replace("s", "a"), int(start)) for kind, start in targets],
            frames=set(map(int, fields[after_pointers + 2 :: 3])),
        )
