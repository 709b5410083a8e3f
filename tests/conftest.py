import uuid

import pytest
import torch

from bench.models import default_model
from bench.servers import motecast_server
from motecast.service.catalogue import Catalogue
from tests.support import KEYS, Remote

torch.set_num_threads(1)


@pytest.fixture(scope="session")
def model():
    return default_model()


@pytest.fixture(scope="session")
def catalogue():
    return Catalogue(torch.device("cpu"))


@pytest.fixture(scope="session")
def models_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("models")


@pytest.fixture(scope="session")
def data_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("data")


@pytest.fixture(scope="session")
def server(data_folder, models_folder):
    """One real server, with its embedded Redis, for every test that leaves it running."""
    with motecast_server("--data-dir", data_folder, "--models", models_folder) as running:
        yield running


@pytest.fixture(scope="session")
def keyed_server(tmp_path_factory):
    with motecast_server("--data-dir", tmp_path_factory.mktemp("keyed"), environment=KEYS) as running:
        yield running


@pytest.fixture(scope="session")
def client(server):
    return server.client


@pytest.fixture(scope="session")
def new_series(client):
    def make(**settings):
        series = Remote(client, uuid.uuid4().hex)
        if settings:
            series.configure(**settings)
        return series

    return make


@pytest.fixture
def series(new_series):
    return new_series()
