"""The factories. Every `spacy.blank()` imports this file, so it imports next to nothing."""

from collections.abc import Callable

from spacy.language import Language
from spacy.pipeline import TrainablePipe
from thinc.api import Model

DEFAULT_MODEL = {
    "@architectures": "spacy-odrte.Boxes.v1",
    "tok2vec": {
        "@architectures": "spacy.HashEmbedCNN.v2",
        "width": 96,
        "depth": 4,
        "embed_size": 5000,
        "window_size": 1,
        "maxout_pieces": 3,
        "subword_features": True,
        "pretrained_vectors": None,
    },
}
DEFAULT_DOCUMENT_MODEL = {
    "@architectures": "spacy-odrte.Document.v1",
    "encoder": {
        "@architectures": "spacy-odrte.ETC.v1",
        "name": "sentence-transformers/all-MiniLM-L6-v2",
    },
}
SCORE_WEIGHTS = {"triples_f": 1.0, "triples_p": 0.0, "triples_r": 0.0, "triples_per_type": None}


@Language.factory(
    "odrte",
    assigns=["doc._.triples"],
    default_config={
        "model": DEFAULT_MODEL,
        "threshold": 0.5,
        "restrict_to": None,
        "entities_to": None,
        "window_size": None,
        "window_sentences": None,
        "work_budget": 1024,
        "run_on_share": 0.25,
        "restyle_share": 0.2,
        "scorer": {"@scorers": "spacy-odrte.Scorer.v1"},
    },
    default_score_weights=SCORE_WEIGHTS,
)
def make_odrte(
    nlp: Language,
    name: str,
    model: Model,
    threshold: float,
    restrict_to: str | None,
    entities_to: str | None,
    window_size: int | None,
    window_sentences: int | None,
    work_budget: int,
    run_on_share: float,
    restyle_share: float,
    scorer: Callable | None,
) -> TrainablePipe:
    from .bridge.spacy_transformers import guard_transformers
    from .pipes.odrte.pipe import TripleExtractor
    from .pipes.privacy import save_without_texts
    from .pipes.requirements import declare_requirements

    guard_transformers(model, nlp)
    save_without_texts(nlp)
    declare_requirements(nlp, restrict_to)
    return TripleExtractor(
        nlp.vocab,
        model,
        name,
        threshold=threshold,
        restrict_to=restrict_to,
        entities_to=entities_to,
        window_size=window_size,
        window_sentences=window_sentences,
        work_budget=work_budget,
        run_on_share=run_on_share,
        restyle_share=restyle_share,
        scorer=scorer,
    )


@Language.factory(
    "docre",
    assigns=["doc._.triples"],
    default_config={
        "model": DEFAULT_DOCUMENT_MODEL,
        "threshold": 0.5,
        "entities_from": "auto",
        "entities_to": None,
        "window_size": None,
        "work_budget": 1024,
        "scorer": {"@scorers": "spacy-odrte.Scorer.v1", "match": "cluster"},
    },
    default_score_weights=SCORE_WEIGHTS,
)
def make_docre(
    nlp: Language,
    name: str,
    model: Model,
    threshold: float,
    entities_from: str | None,
    entities_to: str | None,
    window_size: int | None,
    work_budget: int,
    scorer: Callable | None,
) -> TrainablePipe:
    from .pipes.docre.pipe import DocumentExtractor
    from .pipes.privacy import save_without_texts
    from .pipes.requirements import declare_requirements

    save_without_texts(nlp)
    declare_requirements(nlp, entities_from)
    return DocumentExtractor(
        nlp.vocab,
        model,
        name,
        threshold=threshold,
        entities_from=entities_from,
        entities_to=entities_to,
        window_size=window_size,
        work_budget=work_budget,
        scorer=scorer,
    )


@Language.factory(
    "ontonotes",
    assigns=["token.tag", "token.dep", "token.head", "token.lemma", "doc.ents", "doc.spans"],
    default_config={
        "pipeline": None,
        "layers": ["names", "tree", "coreference", "roles", "senses"],
    },
)
def make_ontonotes(nlp: Language, name: str, pipeline: str | None, layers: list[str]) -> Callable:
    from .ontonotes.pipe import Annotator

    return Annotator(pipeline=pipeline, layers=layers)
