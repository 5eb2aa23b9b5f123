"""Tiny encoders, pipelines and data, made on the spot so that no test downloads anything."""

import json
import string

import spacy
import transformers
from spacy.training import Example
from thinc.api import Adam, fix_random_seed

from spacy_odrte import Triple

KINDS = ["cnn", "encoder", "listener", "inline", "tok2vec", "vertices"]
FOUNDED = "Mira Holt founded Norvik."
FACTS = {
    "Mira saw rain.": set(),
    FOUNDED: {("Mira Holt", "founded", "Norvik")},
    "It rained all day.": set(),
    "Bergen Art Museum opened in Voss.": {
        ("Bergen Art Museum", "opened in", "Voss"),
        ("Bergen", "opened in", "Voss"),
    },
    "Nothing happened.": set(),
    "Mira and Jon founded and run Norvik.": {
        (head, relation, "Norvik") for head in ("Mira", "Jon") for relation in ("founded", "runs")
    },
    "The sky was grey.": set(),
    "Oslo Port praised itself.": {
        ("Oslo Port", "rel/17 x", "Oslo Port"),
        ("Oslo Port", "opened in", "Oslo"),
    },
    "Nobody came.": set(),
    "Zoë 🎉 runs C++.": {("Zoë", "runs", "C++")},
}
TYPES = {"Mira Holt": "PER", "Mira": "PER", "Jon": "PER", "Norvik": "ORG", "Voss": "LOC"}
MAX_PIECES = 64


def save_tiny_encoder(path, model_type="bert", **config):
    """A random one-layer encoder whose vocabulary is single characters and the toy words."""
    characters = string.ascii_lowercase + string.digits + string.punctuation
    words = sorted({word.lower().strip(".") for text in FACTS for word in text.split()})
    pieces = ["[UNK]", "[PAD]", "[CLS]", "[SEP]", "[MASK]", *characters, *words]
    pieces += [f"##{character}" for character in characters]
    vocab = {piece: i for i, piece in enumerate(dict.fromkeys(pieces))}
    transformers.BertTokenizer(vocab=vocab, model_max_length=MAX_PIECES).save_pretrained(path)
    sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    sizes |= {"intermediate_size": 64, "max_position_embeddings": MAX_PIECES, "pad_token_id": 1}
    fix_random_seed(0)
    config = transformers.AutoConfig.for_model(model_type, vocab_size=len(vocab), **sizes | config)
    transformers.AutoModel.from_config(config).save_pretrained(path)
    return str(path)


def build(kind, encoder=None, lang="en", **settings):
    fix_random_seed(0)
    nlp = spacy.blank(lang)
    pooling = {"@layers": "reduce_mean.v1"}
    stock = {
        "name": encoder,
        "tokenizer_config": {},
        "get_spans": {
            "@span_getters": "spacy-transformers.strided_spans.v1",
            "window": 128,
            "stride": 96,
        },
    }
    ours = {"@architectures": "spacy-odrte.Encoder.v1", "name": encoder, "precision": "fp32"}
    model = {"@architectures": "spacy-odrte.Boxes.v1", "precision": "fp32"}
    if kind in ("encoder", "vertices"):
        model["tok2vec"] = ours | {"dropout": 0.0, "learn_rate_scale": 1.0}
    if kind == "vertices":
        model |= {"@architectures": "spacy-odrte.Vertices.v1", "pair_width": 96}
    elif kind == "listener":
        nlp.add_pipe("transformer", config={"model": stock})
        listener = "spacy-transformers.TransformerListener.v1"
        model["tok2vec"] = {"@architectures": listener, "pooling": pooling}
    elif kind == "inline":
        inline = "spacy-transformers.Tok2VecTransformer.v3"
        model["tok2vec"] = {"@architectures": inline, "pooling": pooling, **stock}
    elif kind == "tok2vec":
        nlp.add_pipe("tok2vec")
        model["tok2vec"] = {"@architectures": "spacy.Tok2VecListener.v1", "width": 96}
    nlp.add_pipe("odrte", config={"model": model, **settings})
    return nlp


def example(nlp, text, facts):
    """Each entity is the first place where its string occurs."""
    reference = nlp.make_doc(text)

    def span(name):
        start = text.index(name)
        return reference.char_span(start, start + len(name), label=TYPES.get(name, ""))

    reference._.triples = [Triple(span(h), relation, span(t)) for h, relation, t in sorted(facts)]
    return Example(nlp.make_doc(text), reference)


def overfit(nlp, facts):
    """Train until every text is right, with room on both sides of the threshold."""
    examples = [example(nlp, text, triples) for text, triples in facts.items()]
    optimizer = nlp.initialize(lambda: examples, sgd=Adam(0.004, use_averages=False))
    return train_until_sure(nlp, examples, optimizer, facts)


def train_until_sure(nlp, examples, optimizer, facts):
    for _ in range(40):
        for _ in range(20):
            nlp.update(examples, sgd=optimizer)
        docs = list(nlp.pipe(facts))
        is_sure = all(triple.score > 0.95 for doc in docs for triple in doc._.triples)
        if is_sure and list(map(strings, docs)) == list(facts.values()):
            return nlp
    raise AssertionError(f"Did not overfit: {list(map(strings, docs))}")


def strings(doc):
    return {(t.head.text, t.relation, t.tail.text) for t in doc._.triples}


def offsets(doc):
    return [
        (t.head.start_char, t.head.end_char, t.relation, t.tail.start_char, t.tail.end_char)
        for t in doc._.triples
    ]


def write_lines(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records), encoding="utf-8")
    return path


def native_records(facts=FACTS):
    return [
        {
            "text": text,
            "triples": [{"head": h, "relation": r, "tail": t} for h, r, t in sorted(triples)],
        }
        for text, triples in facts.items()
    ]


def typed_records(facts=FACTS):
    """As `native_records`, with the types that `TYPES` has."""
    records = native_records(facts)
    for triple in (triple for record in records for triple in record["triples"]):
        for end in ("head", "tail"):
            triple[end] = {"text": triple[end], "label": TYPES.get(triple[end], "")}
    return records
