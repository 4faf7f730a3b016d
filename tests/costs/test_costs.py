"""What the release binary's worker calls for each piece of work. Counts are steadier than times."""

import struct
from collections import namedtuple

import pytest

from support.proxy import binary
from support.rig import PAIRINGS, PODS, Rig
from support.watches import begin, event

Costs = namedtuple("Costs", "allocations reads writes poll_changes")
COUNTS = struct.Struct("4Q")
ROUNDS = 200


@pytest.fixture(scope="module")
def counts(tmp_path_factory):
    path = tmp_path_factory.mktemp("costs") / "counts"
    path.write_bytes(bytes(COUNTS.size))
    return path


@pytest.fixture
def rig(counts, tmp_path):
    counter = binary().parent / "tests" / "libcall_counter.so"
    with Rig(tmp_path, backends=1, executable=binary("KUBEFRONT_RELEASE"),
             env={"LD_PRELOAD": str(counter), "CALL_COUNTS": str(counts)}) as rig:
        yield rig


def average(counts, work):
    """Over many rounds, after one that opens the connections."""
    work(0)
    before = COUNTS.unpack(counts.read_bytes())
    for number in range(1, ROUNDS + 1):
        work(number)
    after = COUNTS.unpack(counts.read_bytes())
    costs = Costs(*((last - first) / ROUNDS for first, last in zip(before, after)))
    print(costs)
    assert costs.reads >= 1, "the counter is not loaded"
    return costs


@pytest.mark.parametrize("pairing", PAIRINGS, ids=str)
def test_a_small_read_takes_one_write_each_way(rig, counts, pairing):
    client = rig.paired(pairing)

    def read(_):
        assert client.get(PODS).status == 200

    costs = average(counts, read)
    assert costs.writes <= 2.1
    assert costs.reads <= 4.1  # the backend may write its head, body and end apart
    assert costs.poll_changes <= 0.1
    of_nghttp2 = 15 * pairing.count("h2")
    for_its_own_connection = 4 * (pairing.upstream == "http/1.1")  # its tickets at the gates
    assert costs.allocations <= 10.1 + of_nghttp2 + for_its_own_connection


def test_a_watch_event_takes_one_write_and_one_block(rig, counts):
    rig.hold()
    watch = rig.connect().start("GET", f"{PODS}?watch=1&resourceVersion=1")
    call = begin(rig.next_call())

    def forward(number):
        call.send(event("MODIFIED", number + 2))
        watch.wait_events(number + 1)

    costs = average(counts, forward)
    assert costs.writes <= 1.1
    assert costs.poll_changes <= 0.1
    assert costs.allocations <= 1.5
