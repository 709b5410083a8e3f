import pytest
from tools import ROOT, output_of


@pytest.fixture(scope="session")
def secrets_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("secrets") / ".env"
    output_of(ROOT / "deploy/make-secrets", path)
    return path


@pytest.fixture(scope="session")
def secrets(secrets_file):
    return dict(line.split("=") for line in secrets_file.read_text().split())
