"""How far the annotator agrees with the thesis's own automatic annotations, and its speed.

    python -m benchmarks.agreement annotations_dev.jsonl.gz

The annotator is given the thesis's tokens and sentences, so that spans can be compared.

The file has a JSON line for each document. Indices are within a sentence, and ends are inclusive.
"sentences" has each one's text, "toktext" its [word, lemma] pairs, "constit" its tree, and
"srl" its "predicates", their frames as "plemma_ids", and their "arguments" as [start, end, role].
"coref" has chains of [sentence, start, end], "entities" has [sentence, start, end, type], and "wsd"
has [sentence, token, WordNet's sense key].
"""

import argparse
import gzip
import json
import re
import time
from collections import Counter, defaultdict
from itertools import accumulate, islice
from pathlib import Path

import spacy
from spacy.scorer import PRFScore
from spacy.tokens import Doc

from spacy_odrte.formats.onf.trees import read_tree
from spacy_odrte.ontonotes import resources

CORE_ROLES = "ARG0", "ARG1"
NAME_TYPES = {"PERSON": "PERSON", "ORGANIZATION": "ORG", "DATE": "DATE"}
NAME_TYPES |= dict.fromkeys(["CITY", "COUNTRY", "STATE_OR_PROVINCE"], "GPE")


def doc_of(record: dict, nlp: spacy.Language) -> Doc:
    tokens = [(word or "_", i == 0) for own in record["toktext"] for i, (word, _) in enumerate(own)]
    words, starts = map(list, zip(*tokens, strict=True))
    return Doc(nlp.vocab, words=words, sent_starts=starts)


def role_name(label: str) -> str:
    """From the thesis's "N-ARG-A0" and "R-ARGM-LOC"."""
    return re.sub("^N-", "", label).replace("ARG-A", "ARG")


def muc_links(chains: list[set], others: list[set]) -> tuple[int, int]:
    """The links of `chains` that `others` keep, and all of them (Vilain et al., 1995)."""
    owner = {mention: i for i, chain in enumerate(others) for mention in chain}
    kept = sum(len(chain) - len({owner.get(m, m) for m in chain}) for chain in chains)
    return kept, sum(len(chain) - 1 for chain in chains)


class Agreement:
    def __init__(self) -> None:
        self.sets: defaultdict[str, PRFScore] = defaultdict(PRFScore)
        self.right, self.total = Counter[str](), Counter[str]()

    def share(self, name: str, right: int, total: int = 1) -> None:
        self.right[name] += right
        self.total[name] += total

    def add(self, doc: Doc, record: dict) -> None:
        starts = list(accumulate(map(len, record["toktext"]), initial=0))
        self._trees(doc, record, starts)
        self._roles(doc, record, starts)
        senses = {span.start: span.kb_id_ for span in doc._.onto_senses}
        for sentence, token, key in record["wsd"]:
            found = senses.get(starts[sentence] + token)
            self.share("senses, of all that the thesis marks", found == key)
            self.share("senses, where both mark one", found == key, found is not None)
        names = {
            (starts[s] + a, starts[s] + b + 1, NAME_TYPES.get(t))
            for s, a, b, t in record["entities"]
        }
        self.sets["names of people, organizations, places and dates"].score_set(
            {(e.start, e.end, e.label_) for e in doc.ents if e.label_ in NAME_TYPES.values()},
            {name for name in names if name[2]},
        )
        theirs = [
            {(starts[s] + a, starts[s] + b + 1) for s, a, b in own} for own in record["coref"]
        ]
        ours = [{(span.start, span.end) for span in chain} for chain in doc._.onto_chains]
        self.sets["mentions in chains"].score_set(set().union(*ours), set().union(*theirs))
        self.share("coreference links, MUC recall", *muc_links(theirs, ours))
        self.share("coreference links, MUC precision", *muc_links(ours, theirs))

    def _trees(self, doc: Doc, record: dict, starts: list[int]) -> None:
        theirs = set()
        for start, size, text in zip(
            starts, map(len, record["toktext"]), record["constit"], strict=False
        ):
            leaves, phrases = read_tree(text)
            theirs |= {(start + a, start + b, label) for a, b, label in phrases if b - a > 1}
            if len(leaves) == size:
                self.share(
                    "tags", sum(doc[start + i].tag_ == t for i, (t, _) in enumerate(leaves)), size
                )
        ours = {
            (span.start, span.end, span.label_) for span in doc._.onto_constituents if len(span) > 1
        }
        self.sets["labelled brackets"].score_set(ours, theirs)
        self.sets["brackets"].score_set({each[:2] for each in ours}, {each[:2] for each in theirs})

    def _roles(self, doc: Doc, record: dict, starts: list[int]) -> None:
        frames = {each.predicate.start: each.frame for each in doc._.onto_propositions}
        ours = {
            (p.start, a.start, a.end, a.label_)
            for p, _, own in doc._.onto_propositions
            for a in own
        }
        theirs = set()
        for start, sentence in zip(starts, record["srl"], strict=False):
            columns = (sentence.get(key, ()) for key in ("predicates", "plemma_ids", "arguments"))
            for verb, frame, arguments in zip(*columns, strict=False):
                found = frames.get(start + verb)
                self.share("frames, of all the thesis's predicates", found == frame)
                theirs |= {
                    (start + verb, start + a, start + b + 1, role_name(r))
                    for a, b, r in arguments
                    if r != "V"
                }
        self.sets["all roles"].score_set(ours, theirs)
        self.sets["ARG0 and ARG1"].score_set(
            *({e for e in own if e[3] in CORE_ROLES} for own in (ours, theirs))
        )

    def print(self) -> None:
        print("| layer | agreement |\n| --- | --: |")
        for name, counts in self.sets.items():
            print(f"| {name}, F1 | {100 * counts.fscore:.1f} |")
        for name, total in self.total.items():
            print(f"| {name} | {100 * self.right[name] / total:.1f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description="Compare the annotator with the thesis's.")
    parser.add_argument("annotations", type=Path)
    parser.add_argument("--limit", type=int)
    arguments = parser.parse_args()
    with gzip.open(arguments.annotations) as lines:
        records = list(map(json.loads, islice(lines, arguments.limit)))
    nlp = spacy.blank("en")
    nlp.add_pipe("ontonotes")
    nlp("This only loads the resources.")
    start = time.perf_counter()
    docs = list(nlp.pipe(doc_of(record, nlp) for record in records))
    rate = len(docs) / (time.perf_counter() - start)
    print(f"{rate:.1f} documents a second, with {resources.find_pipeline()}\n")
    agreement = Agreement()
    for doc, record in zip(docs, records, strict=True):
        agreement.add(doc, record)
    agreement.print()


if __name__ == "__main__":
    main()
