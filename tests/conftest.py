import pytest
import spacy
from hypothesis import settings

from spacy_odrte.bridge import precision
from spacy_odrte.cli import main
from spacy_odrte.ontonotes import resources

from . import parses, stories, toys

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory):
    return toys.save_tiny_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture(scope="session")
def trained(tiny_encoder):
    """Gives the pipeline of a kind, overfitted on `toys.FACTS` when first asked for."""
    pipelines = {}

    def get(kind):
        if kind not in pipelines:
            pipelines[kind] = toys.overfit(toys.build(kind, tiny_encoder), toys.FACTS)
        return pipelines[kind]

    return get


@pytest.fixture(params=toys.KINDS)
def any_nlp(request, trained):
    return trained(request.param)


@pytest.fixture
def nlp(trained):
    return trained("cnn")


@pytest.fixture(scope="session")
def saved_model(trained, tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "model"
    trained("cnn").to_disk(path)
    return path


@pytest.fixture(scope="session")
def deeper_encoder(tmp_path_factory):
    return toys.save_tiny_encoder(tmp_path_factory.mktemp("encoder"), num_hidden_layers=2)


@pytest.fixture(scope="session")
def docre(deeper_encoder):
    """A pipeline that has learned `stories.STORIES`."""
    nlp = stories.build(deeper_encoder)
    return stories.train(nlp, stories.examples(nlp))


@pytest.fixture(scope="session")
def saved_docre(docre, tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "docre"
    docre.to_disk(path)
    return path


@pytest.fixture(scope="session")
def resource_source(tmp_path_factory):
    return parses.save_resources(tmp_path_factory.mktemp("source"))


@pytest.fixture
def no_resources(tmp_path, monkeypatch):
    """Whatever this machine has installed is out of sight."""
    monkeypatch.setenv("ODRTE_RESOURCES", str(tmp_path / ".resources"))
    monkeypatch.setattr(resources, "PIPELINES", ["en_not_installed"])
    monkeypatch.setattr(resources, "INSTALLED_WORDNETS", [])


@pytest.fixture
def annotator(no_resources, resource_source):
    assert resources.install(resource_source) == []
    nlp = spacy.blank("en")
    nlp.add_pipe("ontonotes")
    return nlp


@pytest.fixture
def odrte(capfd):
    """Runs a command, checks its exit status, and gives its output and its notices."""

    def run(*arguments, status=0):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        out, err = capfd.readouterr()
        assert stop.value.code == status, err
        return out, err

    return run


@pytest.fixture
def small_bf16(monkeypatch):
    """bfloat16 reaches even the toys' small layers."""
    monkeypatch.setattr(precision, "MIN_BF16_WEIGHTS", 0)
