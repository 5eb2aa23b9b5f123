"""Print the triples of a few sentences that the sample corpus does not hold, and draw them."""

import sys

import spacy

import spacy_odrte

TEXTS = [
    "Mira Holt founded Norvik in 2011, and the company is based in Oslo.",
    "Tessa Brandt, who was born in Graz, Austria, works for Calder Optics.",
    "Last spring Juniper Freight bought its rival Ostby Lines.",
    "Omar Reyes has never worked for Norvik.",
]

model, page = sys.argv[1:]
docs = list(spacy.load(model).pipe(TEXTS))
for doc in docs:
    print(f"\n{doc.text}")
    for triple in doc._.triples:
        print(f"  ({triple.head}, {triple.relation}, {triple.tail})  {triple.score:.2f}")
    if not doc._.triples:
        print("  no triples")
spacy_odrte.render(docs).save(page)
print(f"\nOpen {page} to see them as a graph.")
