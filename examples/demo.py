"""Print the triples of a few sentences that the sample corpus does not hold."""

import sys

import spacy

TEXTS = [
    "Mira Holt founded Norvik in 2011, and the company is based in Oslo.",
    "Tessa Brandt, who was born in Graz, Austria, works for Calder Optics.",
    "Last spring Juniper Freight bought its rival Ostby Lines.",
    "Omar Reyes has never worked for Norvik.",
]

nlp = spacy.load(sys.argv[1])
for doc in nlp.pipe(TEXTS):
    print(f"\n{doc.text}")
    for triple in doc._.triples:
        print(f"  ({triple.head}, {triple.relation}, {triple.tail})  {triple.score:.2f}")
    if not doc._.triples:
        print("  no triples")
