"""Each stated limit, just inside and far outside, with the time and memory that the answer takes."""

import tempfile

from bench.limit_cases import INSIDE, OUTSIDE, attempt, prepare
from bench.report import print_table
from bench.servers import motecast_server

CAP_MIB = 2048


def main() -> None:
    wrong = []
    with tempfile.TemporaryDirectory() as folder, motecast_server("--data-dir", folder, "--embeddings=off") as server:
        prepare(server)

        def measured(cases):
            for case in cases:
                response, seconds, added_mib = attempt(server, case, CAP_MIB)
                if response.status_code != case.status or case.says not in response.text:
                    wrong.append(f"{case.name}: {response.status_code} {response.text[:200]}")
                yield case.name, response.status_code, seconds, round(added_mib)

        for title, cases in (("Far outside", OUTSIDE), ("Just inside", INSIDE)):
            print_table([title, "Status", "Seconds", "MiB more at the peak"], measured(cases))
    if wrong:
        raise SystemExit("\n".join(wrong))
