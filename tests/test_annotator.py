"""The OntoNotes-style layers, their file format and their commands."""

import hashlib
import shutil
from itertools import combinations
from pathlib import Path

import onf_parser
import pytest
import spacy
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from spacy.tokens import Doc, DocBin, Span

from spacy_odrte import read_onf, to_onf
from spacy_odrte.data.clusters import linked_rows
from spacy_odrte.data.layers import Proposition
from spacy_odrte.errors import UserError
from spacy_odrte.formats.corpus import read_examples
from spacy_odrte.formats.onf.reader import from_onf
from spacy_odrte.ontonotes import pipe, resources
from spacy_odrte.pipes.annotation import Annotation

from . import parses, toys
from .parses import TEXT

SHARED_FIXTURES = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
TREES = (
    "(TOP (S (NP (NNP Mira) (NNP Holt)) (VP (VBD was) (VP (VBN born) (PP (IN in) "
    "(NP (NNP Oslo))))) (. .)))",
    "(TOP (S (NP (PRP She)) (VP (VBD gave) (PRT (RP up)) (NP (NP (DT the) (NN bank)) "
    "(SBAR (WHNP (WDT that)) (S (VP (VBZ lends) (NP (NN money))))))) (. .)))",
)
ROLES = [
    ("be.03", []),
    ("bear.02", [("Mira Holt", "ARG1"), ("in Oslo", "ARGM-LOC")]),
    ("give_up.07", [("She", "ARG0"), ("the bank that lends money", "ARG1")]),
    ("lend.01", [("the bank", "ARG0"), ("that", "R-ARG0"), ("money", "ARG1")]),
]


def labelled(spans):
    return [(span.text, span.label_) for span in spans]


def layers(doc):
    return {
        "words": [(t.text, t.tag_) for t in doc if not t.is_space],
        "sentences": [s.text.strip() for s in doc.sents if s.text.strip()],
        "names": labelled(doc.ents),
        "tree": labelled(doc._.onto_constituents),
        "chains": [[m.text for m in chain] for chain in doc._.onto_chains],
        "roles": [(p.frame, labelled(p.arguments)) for p in doc._.onto_propositions],
        "senses": labelled(doc._.onto_senses),
    }


def test_every_layer_is_filled_from_raw_text(annotator):
    doc = annotator(TEXT)
    found = layers(doc)
    assert found == layers(annotator(parses.parsed(annotator.vocab)))
    assert found["names"] == [("Mira Holt", "PERSON"), ("Oslo", "GPE")]
    assert found["chains"] == [["Mira Holt", "She"]]
    assert found["roles"] == ROLES
    assert [label for _, label in found["senses"]] == [
        "bear-v.1",
        "bank-n.2",
        "lend-v.1",
        "money-n.1",
    ]
    assert doc._.onto_senses[1].kb_id_ == "bank%1:00:02::"
    (stored,) = DocBin().from_bytes(DocBin(docs=[doc]).to_bytes()).get_docs(spacy.vocab.Vocab())
    assert layers(stored) == found


def test_onf_parser_reads_what_we_write(annotator):
    ((section,),) = [onf_parser.parse_file_string(to_onf(annotator(TEXT)))]
    assert tuple(" ".join(s.tree.tree_string.split()) for s in section.sentences) == TREES
    first, second = (sentence.leaves for sentence in section.sentences)
    assert (first[0].name.type, first[0].name.token_id_range) == ("PERSON", (0, 1))
    assert second[4].sense.label == "bank-n.2"
    pointers = {role: (a.token_id, a.height) for role, (a,) in second[1].prop.args.items()}
    assert pointers == {"v": (1, 0), "ARG0": (0, 1), "ARG1": (3, 2)}
    assert [(m.sentence_id, m.token_id_range) for m in section.chains[0].mentions] == [
        (0, (0, 1)),
        (1, (0, 0)),
    ]


def test_layers_that_are_there_are_kept_and_need_no_resource(no_resources):
    nlp = spacy.blank("en")
    nlp.add_pipe("ontonotes")
    doc = parses.parsed(nlp.vocab)
    doc.spans["senses"] = [Span(doc, 11, 12, "bank-n.9")]
    doc.spans["coref_clusters_1"] = [doc[5:6], doc[10:12]]
    found = layers(nlp(doc))
    assert found["senses"] == [("bank", "bank-n.9")] and found["chains"] == [["Oslo", "the bank"]]
    assert [frame for frame, _ in found["roles"]] == ["be.01", "bear.01", "give.01", "lend.01"]
    with pytest.raises(UserError, match="wordnet-base"):
        nlp(parses.parsed(nlp.vocab))
    with pytest.raises(UserError, match="spacy download"):
        nlp(TEXT)


def test_own_names_and_sentences_are_kept(annotator):
    doc = annotator.make_doc(TEXT)
    doc.ents = [Span(doc, 10, 12, "FIRM")]
    doc[4].is_sent_start = True
    found = layers(annotator(doc))
    assert found["names"] == [("the bank", "FIRM")] and found["sentences"][1].startswith("in")


def test_a_long_text_is_parsed_in_parts(annotator, monkeypatch):
    monkeypatch.setattr(pipe, "MAX_PARSED_TOKENS", 20)
    text = "\n\n".join([TEXT] * 3)
    doc = annotator(text)
    assert doc.text == text and layers(doc)["roles"][-4:] == ROLES


WORDS = st.sampled_from(
    [
        *TEXT.split(),
        "(",
        ":)",
        "-LRB-",
        "=" * 130,
        "-" * 130,
        "name:",
        "\n\n",
        '"',
        "7",
        "->",
        "é🎉",
        "\u2060",
    ]
)


@SHARED_FIXTURES
@given(st.lists(WORDS, max_size=25))
def test_any_text_is_annotated_and_read_back(annotator, words):
    doc = annotator(text := " ".join(words))
    read = from_onf(to_onf(doc), spacy.vocab.Vocab())
    # The format does not say whether a space comes between two sentences.
    assert [s.split() for s in layers(read)["sentences"]] == [
        s.split() for s in layers(doc)["sentences"]
    ]
    for key in ("words", "senses"):
        assert layers(read)[key] == layers(doc)[key]
    if text.strip():
        (section,) = onf_parser.parse_file_string(to_onf(doc))
        assert len(section.sentences) == len(layers(doc)["sentences"])


DEPENDENCIES = (
    "nsubj dobj prep pobj conj cc aux relcl acl advcl amod compound punct appos xcomp mark"
)
TAGS = "NN NNP VBD VBN IN JJ RB CD WDT PRP ,"


@SHARED_FIXTURES
@given(st.data(), st.integers(1, 12))
def test_any_parse_gives_a_tree_and_reads_back_whole(annotator, data, size):
    order = data.draw(st.permutations(range(size)))
    heads, deps = [order[0]] * size, ["ROOT"] * size
    for rank, token in enumerate(order[1:], start=1):
        heads[token] = order[data.draw(st.integers(0, rank - 1))]
        deps[token] = data.draw(st.sampled_from(DEPENDENCIES.split()))
    tags = [data.draw(st.sampled_from(TAGS.split())) for _ in heads]
    words = [{",": ",", "PRP": "it"}.get(tag, f"w{i}") for i, tag in enumerate(tags)]
    columns = {"lemmas": words, "pos": ["X"] * size, "ents": ["O"] * size}
    doc = annotator(Doc(annotator.vocab, words, heads=heads, deps=deps, tags=tags, **columns))
    for outer, inner in combinations(doc._.onto_constituents, 2):
        assert inner.end <= outer.end or outer.end <= inner.start
    assert layers(from_onf(to_onf(doc), doc.vocab)) == layers(doc)


def test_an_argument_that_is_no_phrase_reads_back(annotator):
    doc = annotator(TEXT)
    doc._.onto_propositions = [Proposition(doc[3:4], "bear.02", [Span(doc, 1, 3, "ARG1")])]
    assert "C-ARG1" in to_onf(doc)
    assert layers(from_onf(to_onf(doc), doc.vocab)) == layers(doc)


def test_the_corpus_own_traces_and_speakers_are_passed_over(tmp_path):
    parts = {
        "Plain sentence": "Go home.",
        "Speaker information": "name: A",
        "Tree": "(TOP (S-IMP (NP-SBJ (-NONE- *PRO*)) (VP (VB Go) (ADVP (RB home))) (. .)))",
        "Leaves": """0   *PRO*
    1   Go
           prop:  go.02
            v          * -> 1:0,  Go
            ARG0       * -> 0:0,  *PRO*
            ARGM-DIR   * -> 2:1,  home
    2   home""",
    }
    body = "".join(f"{name}:\n-----\n    {text}\n\n" for name, text in parts.items())
    (path := tmp_path / "a.onf").write_text(f"{'-' * 120}\n\n{body}", "utf-8-sig", newline="\r\n")
    found = layers(read_onf(path))
    assert found["sentences"] == ["Go home."] and found["roles"] == [
        ("go.02", [("home", "ARGM-DIR")])
    ]


@SHARED_FIXTURES
@given(st.integers(0, 3000), st.integers(0, 60), st.sampled_from(["", "(", ")", "9", "\n"]))
def test_a_damaged_file_gives_a_result_or_a_clear_error(annotator, start, length, insert):
    text = to_onf(annotator(parses.parsed(annotator.vocab)))
    try:
        doc = from_onf(text[:start] + insert + text[start + length :], annotator.vocab, "a.onf")
    except UserError as error:
        assert str(error).startswith("a.onf")
    else:
        assert all(span.end <= len(doc) for group in doc.spans.values() for span in group)


def test_annotate_writes_a_file_a_folder_or_a_docbin(odrte, annotator, tmp_path):
    (tmp_path / "a.txt").write_text(TEXT)
    odrte("annotate", tmp_path / "a.txt", "--output", tmp_path / "a.onf")
    assert layers(read_onf(tmp_path / "a.onf")) == layers(annotator(TEXT))
    assert odrte("annotate", tmp_path / "a.onf")[0] == (tmp_path / "a.onf").read_text()

    records = [{"id": name, "text": TEXT} for name in ("../up", "A.txt", "a")]
    records[0]["triples"] = [{"head": "Mira Holt", "relation": "born in", "tail": "Oslo"}]
    source = toys.write_lines(tmp_path / "in.jsonl", records)
    assert "folder" in odrte("annotate", source, "-o", tmp_path / "b.onf", status=1)[1]
    odrte("annotate", source, "-o", tmp_path / "out")
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == [
        "A.onf",
        "_up.onf",
        "a-3.onf",
    ]
    odrte("annotate", source, "-o", tmp_path / "out.spacy")
    first, *_ = (
        DocBin(store_user_data=True).from_disk(tmp_path / "out.spacy").get_docs(annotator.vocab)
    )
    assert layers(first)["roles"] == ROLES and toys.strings(first) == {
        ("Mira Holt", "born in", "Oslo")
    }


def test_download_takes_archives_and_says_what_is_missing(
    odrte, no_resources, resource_source, tmp_path, monkeypatch
):
    archive = Path(shutil.make_archive(tmp_path / "all", "zip", resource_source))
    (tmp_path / "empty").mkdir()
    err = odrte("download", "--source", tmp_path / "empty", status=1)[1]
    assert all(name in err for name in ("pipeline", "WordNet", "PropBank"))
    monkeypatch.setattr(resources, "find_pipeline", lambda: "installed")
    for name in ("WORDNET_ADDRESS", "PROPBANK_ADDRESS"):
        monkeypatch.setattr(resources, name, archive.as_uri())
    assert "checksum" in odrte("download", status=1)[1]
    monkeypatch.setattr(
        resources, "WORDNET_SHA256", hashlib.sha256(archive.read_bytes()).hexdigest()
    )
    odrte("download")
    assert resources.find_wordnet() and "give_up" in resources.load_frames(resources.home())


def test_only_a_tagged_pronoun_is_one(annotator):
    words, tags = (
        ["Fix", "You", "videos", "show", "a", "mine"],
        ["VB", "PRP", "NNS", "VBP", "DT", "NN"],
    )
    deps, ents = ["nmod", "nmod", "nsubj", "ROOT", "det", "dobj"], ["B-WORK", "I-WORK", *"OOOO"]
    columns = {"tags": tags, "lemmas": words, "pos": ["X"] * 6, "deps": deps, "ents": ents}
    doc = Doc(annotator.vocab, words, heads=[1, 2, 3, 3, 5, 3], **columns)
    assert annotator(doc)._.onto_chains == []


def test_docre_takes_a_chains_phrase_as_its_name(annotator, docre):
    doc = parses.parsed(annotator.vocab)
    doc.ents = [*doc.ents, Span(doc, 11, 12, "ORG")]
    doc.spans["coref_clusters_1"] = [doc[10:15], doc[12:13]]
    clusters, _ = linked_rows(docre(doc))
    assert [doc.text[a:b] for a, b, _ in clusters[0]] == ["bank", "that"]
    assert sum(map(len, clusters)) == 4


def test_annotate_keeps_foreign_keys_and_adds_no_gold_entity(odrte, annotator, tmp_path):
    triple = {"head": "She", "relation": "left", "tail": "the bank"}
    record = {"text": TEXT, "entities": {"hashtags": []}, "triples": [triple]}
    odrte("annotate", toys.write_lines(tmp_path / "in.jsonl", [record]), "-o", tmp_path / "a.spacy")
    (example,) = read_examples(tmp_path / "a.spacy", annotator)
    assert len(Annotation.of(example, grouped=True).entities.mentions) == 2
    odrte("annotate", tmp_path / "a.spacy", "-o", tmp_path / "deep/a.onf")
    odrte("annotate", tmp_path / "deep/a.onf", "-o", tmp_path)
    assert "replace" in odrte("annotate", tmp_path / "a.onf", "-o", tmp_path, status=1)[1]


@pytest.mark.parametrize("ending", ["\r", "  \n", "\t\r\n"])
def test_an_editors_line_ends_change_nothing(annotator, ending):
    doc = annotator(TEXT)
    assert layers(from_onf(to_onf(doc).replace("\n", ending), doc.vocab)) == layers(doc)
