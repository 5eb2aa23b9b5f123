"""One annotated text as each tool writes it. Offsets are worked out by hand."""

import json

TEXT = "Mira Holt founded Norvik in Oslo ."
MIRA, NORVIK, OSLO = ("Mira Holt", 0, 9, "PER"), ("Norvik", 18, 24, "ORG"), ("Oslo", 28, 32, "LOC")
ENTITIES = [MIRA, NORVIK, OSLO]
TRIPLES = [(MIRA, "founded", NORVIK), (NORVIK, "based in", OSLO)]
LINKS = [(0, "founded", 1), (1, "based in", 2)]
TOKENS = TEXT.split()
TOKEN_SPANS = [(0, 2), (3, 4), (5, 6)]


def prodigy(links=LINKS, text=TEXT, entities=ENTITIES, **more):
    spans = [{"text": t, "start": a, "end": b, "label": label} for t, a, b, label in entities]
    relations = [{"head_span": spans[h], "child_span": spans[t], "label": r} for h, r, t in links]
    return {"text": text, "spans": spans, "relations": relations, "answer": "accept"} | more


def studio_result(links=LINKS, entities=ENTITIES, direction="right"):
    regions = [
        {"id": f"r{i}", "type": "labels", "value": {"start": a, "end": b, "text": t, "labels": [k]}}
        for i, (t, a, b, k) in enumerate(entities)
    ]
    relations = [
        {"type": "relation", "from_id": f"r{h}", "to_id": f"r{t}", "direction": direction}
        | ({"labels": r.split("+")} if r else {})
        for h, r, t in links
    ]
    return {"result": relations + regions}


def studio(*annotations, **data):
    return {"id": 7, "data": data or {"text": TEXT}, "annotations": list(annotations)}


def doccano(links=LINKS, text=TEXT, entities=ENTITIES, **more):
    return {
        "text": text,
        "entities": [
            {"id": 10 + i, "start_offset": a, "end_offset": b, "label": label}
            for i, (_, a, b, label) in enumerate(entities)
        ],
        "relations": [{"from_id": 10 + h, "to_id": 10 + t, "type": r} for h, r, t in links],
    } | more


JSON = {
    "prodigy": prodigy(),
    "label-studio": studio(studio_result()),
    "doccano": doccano(),
    "tplinker": {
        "text": TEXT,
        "relation_list": [
            {"subject": h[0], "predicate": r, "object": t[0]}
            | {"subj_char_span": h[1:3], "obj_char_span": t[1:3]}
            for h, r, t in TRIPLES
        ],
        "entity_list": [{"text": e[0], "char_span": e[1:3], "type": e[3]} for e in ENTITIES],
    },
    "spert": {
        "tokens": TOKENS,
        "entities": [
            {"start": a, "end": b, "type": e[3]}
            for (a, b), e in zip(TOKEN_SPANS, ENTITIES, strict=True)
        ],
        "relations": [{"head": h, "tail": t, "type": r} for h, r, t in LINKS],
    },
    "dygie": {
        "doc_key": "d",
        "sentences": [TOKENS[:3], TOKENS[3:]],
        "ner": [[[0, 1, "PER"]], [[3, 3, "ORG"], [5, 5, "LOC"]]],
        "relations": [[[0, 1, 3, 3, "founded"]], [[3, 3, 5, 5, "based in"]]],
    },
    "duie": {
        "text": TEXT,
        "spo_list": [
            {"subject": h[0], "subject_type": h[3], "predicate": r}
            | {"object": {"@value": t[0]}, "object_type": {"@value": t[3]}}
            for h, r, t in TRIPLES
        ],
    },
    "docred": {
        "title": "d",
        "sents": [TOKENS[:3], TOKENS[3:]],
        "vertexSet": [
            [{"name": "Mira Holt", "sent_id": 0, "pos": [0, 2], "type": "PER"}],
            [{"name": "Norvik", "sent_id": 1, "pos": [0, 1], "type": "ORG"}],
            [{"name": "Oslo", "sent_id": 1, "pos": [2, 3], "type": "LOC"}],
        ],
        "labels": [{"h": h, "t": t, "r": r} for h, r, t in LINKS],
    },
}
CSV = (
    "text,head,head_type,relation,tail,tail_type\n"
    f"{TEXT},Mira Holt,PER,founded,Norvik,ORG\n{TEXT},Norvik,ORG,based in,Oslo,LOC\n"
)
BRAT_ENTITIES = "T1\tPER 0 9\tMira Holt\nT2\tORG 18 24\tNorvik\nT3\tLOC 28 32\tOslo\n"


def write_brat(folder, lines, text=TEXT, name="a"):
    (folder / f"{name}.txt").write_bytes(text.encode())
    (folder / f"{name}.ann").write_bytes(lines.encode())
    return folder


def as_lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)
