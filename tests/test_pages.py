"""`render`, in headless Chromium where one is installed."""

import random
import shutil
from html.parser import HTMLParser
from itertools import combinations

import pytest
import spacy
from playwright.sync_api import sync_playwright
from spacy.tokens import Span

from spacy_odrte import Triple, render
from spacy_odrte.errors import UserError
from spacy_odrte.pictures.tables import tables_of

from . import toys
from .toys import FACTS, FOUNDED

english = spacy.blank("en")
HOSTILE = """<script>document.title="x"</script> '"><img src=x onerror=alert(1)> {{7*7}} &amp;"""


@pytest.fixture(scope="module")
def show():
    path = next(
        filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
    )
    if path is None:
        pytest.skip("needs Chromium on PATH")
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=path).new_page(offline=True)

        def load(html):
            tab.goto("about:blank")  # or the last page's content policy would still hold
            tab.set_content(html)
            return tab

        yield load


def gold(text, facts=None):
    return toys.example(english, text, FACTS[text] if facts is None else facts).reference


def crowded(seed):
    """30 triples in a paragraph, between entities that nest and cross."""
    rng = random.Random(seed)
    doc = english(
        " ".join(rng.choice(["Oslo", "port", "林岚", "Internationale"]) + str(i) for i in range(60))
    )
    starts = rng.choices(range(56), k=20)
    spans = [
        Span(doc, at, at + rng.randint(1, 4), rng.choice(["A", "LONG_TYPE", ""])) for at in starts
    ]
    relations = ["in", "was first mentioned by", "住在"]
    doc._.triples = [
        Triple(rng.choice(spans), rng.choice(relations), rng.choice(spans), rng.random())
        for _ in range(30)
    ]
    return doc


def hostile():
    doc = english(HOSTILE)
    doc._.triples = [Triple(Span(doc, 0, len(doc), HOSTILE), HOSTILE, doc[:2], 0.5)]
    return doc


class Markup(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.names = set()
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.names |= {tag, *dict(attributes)}


@pytest.mark.parametrize("style", ["triples", "tables", "compare"])
def test_users_text_adds_no_markup(style):
    harmless = gold(FOUNDED)
    ours, plain = (Markup(render(doc, style, gold=doc)).names for doc in (hostile(), harmless))
    assert ours == plain
    assert not ours & {"script", "src", "href"}


def test_users_text_shows_as_it_is(show):
    tab = show(render(hostile()))
    assert tab.title() == "Triples"
    assert tab.text_content(".passage p") == tab.text_content(".relation bdi") == HOSTILE


@pytest.mark.parametrize("seed", range(4))
def test_a_crowded_paragraph_stays_readable(seed, show):
    doc = crowded(seed)
    tab = show(render(doc))
    assert tab.text_content(".passage p") == doc.text
    assert tab.locator("tr").count() == 30
    assert tab.locator(".edge").count() == len(toys.strings(doc))
    boxes = tab.eval_on_selector_all(
        ".edge text, .node rect", "all => all.map(each => each.getBoundingClientRect().toJSON())"
    )
    for a, b in combinations(boxes, 2):
        wide = min(a["right"], b["right"]) - max(a["left"], b["left"])
        assert min(wide, min(a["bottom"], b["bottom"]) - max(a["top"], b["top"])) <= 0
    assert tab.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_pointing_at_a_triple_marks_its_entities(show):
    tab = show(render(gold("Bergen Art Museum opened in Voss.")))
    marked = """all => all
        .filter(each => getComputedStyle(each).backgroundColor != 'rgba(0, 0, 0, 0)')
        .map(each => each.textContent).join('|')"""
    for row, expected in ((".row0", "Bergen|Voss"), (".row1", "Bergen| Art Museum|Voss")):
        tab.hover(row)
        assert tab.eval_on_selector_all(".entity", marked) == expected


def test_a_long_text_is_cut_between_its_triples(nlp, show):
    doc = nlp((FOUNDED + " ") * 100)
    tab = show(render(doc))
    texts = tab.locator(".passage p").all_text_contents()
    assert "".join(texts) == doc.text and len(texts) > 3
    assert [each.locator("tr").count() for each in tab.locator(".passage").all()] == [
        text.count("founded") for text in texts
    ]


@pytest.mark.parametrize("kind", ["cnn", "vertices", None])
def test_the_table_has_the_box_and_its_vertices(kind, trained, show):
    nlp, text = kind and trained(kind), f"Nobody came. {FOUNDED}"
    doc = nlp(text) if nlp else gold(text, FACTS[FOUNDED])
    tab = show(render(doc[3:], "tables", nlp=nlp))
    assert tab.locator("figcaption").all_inner_texts() == ["founded"]
    assert [tab.get_attribute(".box", key) for key in ("x", "y", "width", "height")] == [
        "60",
        "0",
        "20",
        "40",
    ]
    tips = [tip.partition(" 0.") for tip in tab.locator(".vertex title").all_text_contents()]
    assert {name.removesuffix(" 1.00") for name, _, score in tips if int(score or 99) > 50} == {
        "Mira, Norvik: upper left",
        "Mira, Norvik: upper right",
        "Holt, Norvik: lower left",
        "Holt, Norvik: lower right",
    }


def test_a_table_shows_the_scores_of_cells_and_never_a_triples(saved_model):
    nlp = spacy.load(saved_model)
    doc = nlp(FOUNDED)
    cells = nlp.get_pipe("odrte").vertices(doc, 0.1)
    scores = {(v.row, v.column, v.kind): v.score for v in cells if v.relation == "founded"}
    drawn = tables_of(doc[:], nlp)["founded"].vertices
    assert drawn.keys() == scores.keys() and set(drawn.values()) <= {v.score for v in cells}
    assert list(tables_of(doc[:], None)["founded"].vertices.values()) == [None] * 4
    assert "<title>Mira, Norvik: upper left</title>" in render(doc, "tables")


def test_the_comparison_agrees_with_the_scorer(odrte, saved_model, tmp_path, show):
    facts = FACTS | {FOUNDED: {("Mira Holt", "runs", "Norvik"), ("Mira", "runs", "absent")}}
    data = toys.write_lines(tmp_path / "data.jsonl", toys.native_records(facts))
    odrte("evaluate", saved_model, data, "--html", tmp_path / "page.html")
    tab = show((tmp_path / "page.html").read_text("utf-8"))
    assert [tab.locator(f"tr.{name}").count() for name in ("right", "wrong", "missed")] == [9, 1, 2]
    assert "9 right, 1 wrong and 2 missed" in tab.inner_text(".summary")
    tab.check("#only")
    assert tab.locator("article:visible p").all_text_contents() == [FOUNDED]


def test_a_notebook_gets_the_page_in_a_frame(show, tmp_path):
    page = render([hostile(), english(""), english("Not annotated.")])
    assert show(page._repr_html_()).frame_locator("iframe").locator("article").count() == 3
    page.save(tmp_path / "page.html")
    assert (tmp_path / "page.html").read_text("utf-8") == page


def test_mistakes_say_the_fix():
    with pytest.raises(TypeError, match=r"nlp\(text\)"):
        render(FOUNDED)
    with pytest.raises(UserError, match="same texts"):
        render(gold(FOUNDED), gold=gold("Nobody came."))
    with pytest.raises(UserError, match="one sentence"):
        render(english("word " * 200), "tables")
