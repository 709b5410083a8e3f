import subprocess
import sys
from pathlib import Path

from tests.support import WRITE_KEY, Remote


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
