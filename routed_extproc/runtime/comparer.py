"""The process that compares two snapshots. In a thread, it would hold the supervisor's interpreter for seconds."""

import os
import signal
import sys

import msgspec

from decision.proofs.scopes import UndecidableError
from decision.snapshot import Snapshot
from routed_extproc.offline.assurance.comparison import compare, sentence
from routed_extproc.snapshots.status import ReloadComparison

_MOST_GAINS = 50


def _judge(before: Snapshot, after: Snapshot) -> ReloadComparison:
    try:
        gains = [sentence(change) for change in compare(before, after) if change.widens]
    except UndecidableError as error:
        return ReloadComparison(undecided=str(error))
    if len(gains) > _MOST_GAINS:
        gains[_MOST_GAINS:] = [f"and {len(gains) - _MOST_GAINS} more, which `routedctl diff` lists"]
    return ReloadComparison(tuple(gains))


if __name__ == "__main__":
    os.nice(10)  # traffic comes first
    signal.alarm(int(sys.argv[1]))  # ends it even if the supervisor has gone
    snapshots = map(Snapshot.restore, msgspec.msgpack.decode(sys.stdin.buffer.read()))
    sys.stdout.buffer.write(msgspec.msgpack.encode(_judge(*snapshots)))
