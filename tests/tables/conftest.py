import pytest

from motecast.service.tables.options import TableOptions
from motecast.service.tables.reader import read_table


@pytest.fixture
def read(tmp_path):
    def read_text(content, **options):
        path = tmp_path / "shop.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, TableOptions(**options))

    return read_text
