"""Long runs of punctuation take linear work, and other text gets spaCy's own tokens."""

import pickle

import pytest
import spacy
from spacy.attrs import IDX, NORM, ORTH, SENT_START, SPACY

from spacy_odrte.pipes.loading import blank_pipeline, load_pipeline
from spacy_odrte.text.tokenizer import LinearTokenizer


@pytest.fixture(scope="module")
def english():
    return blank_pipeline("en")


def searched_strings(text):
    """Every string that the tokenizer searches for a suffix, which is where the time goes."""
    nlp, strings = blank_pipeline("en"), []
    search = nlp.tokenizer.suffix_search
    nlp.tokenizer.suffix_search = lambda string: strings.append(string) or search(string)
    strings.clear()
    assert nlp(text).text == text
    return strings


def rows(doc):
    return doc.to_array([ORTH, NORM, IDX, SPACY, SENT_START]).tolist()


@pytest.mark.parametrize("unit", ["_", "😀", "(_!😀", "'s", "US$", ":)"])
def test_a_run_of_affixes_takes_linear_work(unit):
    run = unit * (5000 // len(unit))
    text = f"{run} {run}word\nword{run} ({run}word{run})"
    assert sum(map(len, searched_strings(text))) < 50 * len(text)


@pytest.mark.parametrize("unit", [".", ":", "a:"])
def test_no_pattern_sees_thousands_of_dots_or_colons(unit):
    assert max(map(len, searched_strings(f"a{unit * 5000}b"))) < 300


@pytest.mark.parametrize(
    "text",
    [
        "",
        "I can't, e.g. (in the U.S.) :) pay US$5...\n\n  It's 3km.",
        f"See (https://example.com/?q={'a-b_c.d%20' * 300}).",
        f"Contents{'.' * 220}7 {'-' * 500} {'字' * 500}。",
        f"Don't sign: {'_' * 300} (gonna {'😀' * 300}word{'!' * 300}\nWon't do. ",
    ],
    ids=["empty", "prose", "address", "rules", "affixes"],
)
def test_the_tokens_are_spacys(english, text):
    assert rows(english(text)) == rows(spacy.blank("en")(text))


def test_a_saved_or_pickled_pipeline_keeps_the_tokenizer_and_its_rules(tmp_path):
    nlp = blank_pipeline("de")
    nlp.tokenizer.add_special_case("Norvik", [{"ORTH": "Nor"}, {"ORTH": "vik"}])
    nlp.to_disk(tmp_path)
    for copy in (spacy.load(tmp_path), pickle.loads(pickle.dumps(nlp))):
        assert isinstance(copy.tokenizer, LinearTokenizer)
        assert [token.text for token in copy("z.B. Norvik")] == ["z.B.", "Nor", "vik"]


def test_the_commands_give_an_older_pipeline_the_tokenizer(request):
    nlp = load_pipeline(str(request.path.parent / "stored/format-2/pipeline"))
    assert isinstance(nlp.tokenizer, LinearTokenizer)


def test_a_language_with_another_tokenizer_keeps_it():
    assert [token.text for token in blank_pipeline("zh")("北京大学")] == [*"北京大学"]
