import contextlib

import pytest

from support.clients import PROTOCOLS
from support.rig import PAIRINGS, Rig


@pytest.fixture(scope="module")
def shared_rig(request, tmp_path_factory):
    with Rig(tmp_path_factory.mktemp("rig"), getattr(request.module, "CONFIG", {}),
             backends=getattr(request.module, "BACKENDS", 2)) as rig:
        yield rig


@pytest.fixture
def rig(shared_rig):
    """The file's one kubefront, set up by its CONFIG and BACKENDS."""
    yield shared_rig
    print(shared_rig.proxy.log()[-4000:])
    shared_rig.reset()


@pytest.fixture
def new_rig(tmp_path):
    """Starts a kubefront for this test alone. Takes Rig's arguments."""
    def start(config=None, **options):
        rig = stack.enter_context(Rig(tmp_path, config, **options))
        stack.callback(lambda: print(rig.proxy.log()[-4000:]))
        return rig

    with contextlib.ExitStack() as stack:
        yield start


@pytest.fixture(params=PAIRINGS, ids=str)
def pairing(request):
    return request.param


@pytest.fixture(params=PROTOCOLS, ids=["h2", "http1.1"])
def protocol(request):
    return request.param
