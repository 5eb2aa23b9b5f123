import pytest
from hypothesis import settings

from . import toys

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
