"""A short run of the fault benchmark."""

from bench.runs import faults


def test_nothing_is_lost_or_doubled_while_processes_are_killed_and_connections_cut():
    result = faults.run("standalone", observations=3000, series=10, rounds=1)
    assert (result.acknowledged, result.lost, result.doubled) == (3000, 0, 0)
    assert result.worst_gap <= 0.01
    assert len(result.faults) == 4
    assert result.resent > 0
