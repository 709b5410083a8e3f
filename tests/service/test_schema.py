import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import WRITE_KEY, Remote


@pytest.mark.parametrize("options", [{"encoding": "a\0b"}, {"header_line": 10**30}], ids=str)
def test_a_wild_table_option_is_refused(client, options):
    response = client.post("/v1/observations", params=options, content="ds,y", headers={"content-type": "text/csv"})
    assert (response.status_code, min(options) in response.text) == (422, True)


def test_a_header_line_inside_quotes_is_refused(client):
    table = 'ds;ds;none;event_id\n2025-01-01;true;0;"\n2.5;1;1;1'
    response = client.post("/v1/observations?header_line=2", content=table, headers={"content-type": "text/csv"})
    assert (response.status_code, "line 2 is" in response.text) == (422, True), response.text


def test_generated_requests_find_no_5xx(keyed_server, tmp_path):
    """Half of the ids name a series that exists, or nearly every answer would be a 404."""
    Remote(keyed_server.client, "fuzzed").post(range(60), temp=[i % 7 for i in range(60)])
    (tmp_path / "schemathesis.toml").write_text(
        '[dictionaries.ids]\nvalues = ["fuzzed"]\n[parameters]\n"path.id" = { dictionary = "ids", probability = 0.5 }\n'
    )
    options = "--checks not_a_server_error --phases fuzzing --max-examples 10 --seed 1 --generation-database none"
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{keyed_server.url}/openapi.json"]
    command += [*options.split(), "--header", f"Authorization: Bearer {WRITE_KEY}"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
