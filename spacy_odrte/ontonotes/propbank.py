"""Reading PropBank's frame files into the statistics that choose a frame and label its roles."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple
from xml.etree import ElementTree

from spacy.lang.en.stop_words import STOP_WORDS

PREPOSITIONS = {
    *("about", "after", "against", "as", "at", "between", "by", "for", "from", "in", "into"),
    *("of", "on", "onto", "over", "through", "to", "toward", "under", "upon", "with"),
}
PASSIVE_OPENERS = {"is", "are", "was", "were", "be", "been", "being", "get", "got"}
STEM_LENGTH = 5


class Frame(NamedTuple):
    """One sense of a verb, summarised from its definition and its examples."""

    name: str  # such as "bear.02"
    roles: list[str]  # the numbered roles, such as ARG0, in order
    uses: int  # how many corpora and releases use the frame
    forms: list[str]  # the verb's form in each example
    cues: list[str]  # stems of the words in the definition and the examples' arguments
    prepositions: dict[str, str]  # the numbered role that each preposition introduces
    lone_subject: str | None  # the subject's role in an active clause without an object


# The frames of each lemma. A phrasal verb is written as "give_up".
Frames = dict[str, list[Frame]]


def stems(words: Iterable[str]) -> set[str]:
    lowered = (word.lower() for word in words)
    return {word[:STEM_LENGTH] for word in lowered if word.isalpha() and word not in STOP_WORDS}


def read_frames(files: Iterable[bytes]) -> Frames:
    """Parse frame files of release 3.4 or later, skipping any file that is not valid XML."""
    frames = defaultdict(list)
    for content in files:
        try:
            rolesets = ElementTree.fromstring(content).iter("roleset")
        except ElementTree.ParseError:
            continue
        for roleset in rolesets:
            verbs = {alias.text for alias in roleset.iter("alias") if alias.get("pos") == "v"}
            for verb in sorted(filter(None, verbs)):
                frames[verb.lower()].append(_frame_of(roleset))
    return dict(frames)


def _frame_of(roleset: ElementTree.Element) -> Frame:
    roles = list(roleset.iter("role"))
    prose = [roleset.get("name", ""), *(role.get("descr", "") for role in roles)]
    forms, lone = [], Counter[str]()
    prepositions: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for words, verb, arguments in _examples(roleset):
        forms.append(words[verb])
        numbered = {start: role for start, (role, _) in arguments.items() if role[3:].isdigit()}
        prose += [text for _, text in arguments.values()]
        for start, (role, _) in arguments.items():
            if start > verb and words[start] in PREPOSITIONS:
                prepositions[words[start]][role] += 1
        before = [role for start, role in sorted(numbered.items()) if start < verb]
        has_object = any(start > verb and words[start] not in PREPOSITIONS for start in numbered)
        if before and not has_object and PASSIVE_OPENERS.isdisjoint(words[max(0, verb - 2) : verb]):
            lone[before[-1]] += 1
    commonest = {word: counts.most_common(1)[0][0] for word, counts in prepositions.items()}
    return Frame(
        name=roleset.get("id", ""),
        roles=sorted({f"ARG{role.get('n')}" for role in roles if role.get("n", "").isdigit()}),
        uses=sum(usage.get("inuse") == "+" for usage in roleset.iter("usage")),
        forms=forms,
        cues=sorted(stems(re.findall(r"\w+", " ".join(prose)))),
        prepositions={word: role for word, role in commonest.items() if role[3:].isdigit()},
        lone_subject=lone.most_common(1)[0][0] if lone else None,
    )


def _examples(
    roleset: ElementTree.Element,
) -> Iterator[tuple[list[str], int, dict[int, tuple[str, str]]]]:
    """Yield each example's words, verb index, and arguments as {start: (role, text)}."""
    for example in roleset.iter("example"):
        words, verb = example.findtext("text", "").lower().split(), example.find("propbank/rel")
        places = [] if verb is None else re.findall(r"\d+", verb.get("relloc", ""))
        arguments = {
            int(start): (arg.get("type", ""), arg.text or "")
            for arg in example.iter("arg")
            if (start := arg.get("start", "")).isdigit() and int(start) < len(words)
        }
        if places and int(places[0]) < len(words):
            yield words, int(places[0]), arguments
