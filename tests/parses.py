"""A parsed text, and tiny stand-ins for the annotator's resources, in their real formats."""

import spacy
from spacy.tokens import Doc
from spacy.training import Example
from thinc.api import fix_random_seed

# Each word's lemma, tag, part of speech, head, dependency and name.
TABLE = """
Mira Mira NNP PROPN 1 compound B-PERSON
Holt Holt NNP PROPN 3 nsubjpass I-PERSON
was be VBD AUX 3 auxpass O
born bear VBN VERB 3 ROOT O
in in IN ADP 3 prep O
Oslo Oslo NNP PROPN 4 pobj B-GPE
. . . PUNCT 3 punct O
She she PRP PRON 8 nsubj O
gave give VBD VERB 8 ROOT O
up up RP ADP 8 prt O
the the DT DET 11 det O
bank bank NN NOUN 8 dobj O
that that WDT PRON 13 nsubj O
lends lend VBZ VERB 11 relcl O
money money NN NOUN 13 dobj O
. . . PUNCT 8 punct O
"""
TEXT = "Mira Holt was born in Oslo. She gave up the bank that lends money."
# By part of speech: each synset's lemma, frequency and gloss.
SYNSETS = {
    "noun": [
        ("bank", 4, "sloping land beside water"),
        ("bank", 3, "an institution that takes money and lends it"),
        ("money", 9, "what pays for things"),
    ],
    "verb": [("bear", 5, "have"), ("lend", 2, "give for a time")],
    "adj": [],
    "adv": [],
}
FRAMES = """<frameset><predicate lemma="x">{}</predicate></frameset>"""
ROLESET = """<roleset id="{0}" name="{2}"><aliases><alias pos="v">{1}</alias></aliases>
<roles><role n="0" descr="doer"/><role n="1" descr="done to"/></roles>{3}</roleset>"""
BORN = """<example><text>Jon was born</text><propbank><rel relloc="2">born</rel>
<arg type="ARG1" start="0" end="0">Jon</arg></propbank></example>"""
ROLESETS = [
    ("bear.01", "bear", "hold", ""),
    ("bear.02", "bear", "give birth", BORN * 2),
    ("give.01", "give", "hand over", ""),
    ("give_up.07", "give_up", "abandon", ""),
    ("lend.01", "lend", "loan", ""),
]


def parsed(vocab):
    words, lemmas, tags, pos, heads, deps, ents = map(
        list, zip(*map(str.split, TABLE.split("\n")[1:-1]), strict=True)
    )
    spaces = [word != "." for word in words[1:]] + [False]
    return Doc(
        vocab,
        words,
        spaces,
        tags=tags,
        pos=pos,
        lemmas=lemmas,
        heads=list(map(int, heads)),
        deps=deps,
        ents=ents,
    )


def save_resources(folder):
    (wordnet := folder / "dict").mkdir(parents=True)
    index = []
    for kind, (name, synsets) in enumerate(SYNSETS.items(), start=1):
        data, seen = "  1 A licence comes first.\n", []
        for lemma, count, gloss in synsets:
            seen.append(lemma)
            number = seen.count(lemma)
            index.append(f"{lemma}%{kind}:00:0{number}:: {len(data):08} {number} {count}\n")
            frames = "01 + 08 00 " * (name == "verb")
            data += f"{len(data):08} 00 {name[0]} 01 {lemma} 0 000 {frames}| {gloss}\n"
        (wordnet / f"data.{name}").write_bytes(data.encode())
    (wordnet / "index.sense").write_text("".join(index))
    (folder / "frames").mkdir()
    rolesets = "".join(ROLESET.format(*each) for each in ROLESETS)
    (folder / "frames/all.xml").write_text(FRAMES.format(rolesets))
    (folder / "frames/broken.xml").write_text("<frameset>")
    _trained_pipeline().to_disk(folder / "en_tiny")
    return folder


def _trained_pipeline():
    """It knows the one text by heart."""
    fix_random_seed(0)
    nlp = spacy.blank("en")
    small = {"model": {"tok2vec": {"width": 32, "depth": 2, "embed_size": 200}}}
    nlp.add_pipe("tagger", config=small)
    nlp.add_pipe("parser", config=small | {"min_action_freq": 1})
    gold = parsed(nlp.vocab)
    examples = [Example(nlp.make_doc(TEXT), gold)]
    optimizer = nlp.initialize(lambda: examples)
    optimizer.learn_rate = 0.005
    for _ in range(40):
        nlp.update(examples, sgd=optimizer)
    attributes = nlp.add_pipe("attribute_ruler")
    for token in gold:
        attributes.add([[{"ORTH": token.text}]], {"LEMMA": token.lemma_, "POS": token.pos_})
    nlp.add_pipe("entity_ruler").add_patterns(
        [{"label": e.label_, "pattern": e.text} for e in gold.ents]
    )
    return nlp
