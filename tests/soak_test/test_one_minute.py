"""The scripted half of scripts/soak, for a minute."""

from soak_test import scripted
from support.proxy import binary


def test_nothing_breaks_or_grows_in_a_minute_of_faults(tmp_path):
    assert scripted.soak(tmp_path, binary(), 60), "memory or descriptors grew"
