"""The names that options take. `odrte --help` reads them here, without importing spaCy."""

from importlib.resources import files
from typing import Literal

Match = Literal["exact", "span", "last-word", "first-word", "cluster", "any-mention"]
# Each metric's scores for each config. The first config is the baseline.
Scores = dict[str, dict[str, list[float]]]


def preset_names() -> list[str]:
    entries = files("spacy_odrte.configs").iterdir()
    return sorted(each.name.removesuffix(".cfg") for each in entries if each.name.endswith(".cfg"))
