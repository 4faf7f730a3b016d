"""Real informers and leader election behind kubefront."""

from support import faults
from support.cluster import Cluster
from support.proxy import front


def test_controllers_keep_their_leases_and_their_caches(tmp_path):
    with Cluster(tmp_path, audit=True) as cluster, front(cluster) as proxy:
        proxy.wait_state("ready")
        outcome = faults.controllers_through_faults(cluster, proxy.address)
    print(outcome)
    assert outcome.kept_leases
    assert outcome.lists_at_start > 50
    # A few LISTs are the controllers' own work; a third of the informers would make over 15.
    assert outcome.lists_after_crash < 10
    assert outcome.lists_after_restarts < outcome.lists_at_start / 2
