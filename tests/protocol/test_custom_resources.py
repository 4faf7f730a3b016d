"""Reading APIServices and CRDs, with the faults that a real apiserver does not produce."""

import json

from support.watches import History, begin, error

WATCH = "/apis/example.com/v1/widgets?watch=1&resourceVersion=1&timeoutSeconds=900"
NAMES = {"apiservices": "v1.example.com", "customresourcedefinitions": "widgets.example.com"}


class Api:
    """The object that matters is on the second page of each list."""

    def __init__(self, backend):
        self.history, self.is_readable, self.watches = History(), True, []
        self._backend = backend
        backend.handler, backend.probe_handler = self.history, self._answer

    def _answer(self, call):
        name = NAMES.get(call.path.rpartition("/")[2])
        if name is None:
            self._backend.answer_probe(call)
        elif not self.is_readable:
            call.respond(403, b'{"kind":"Status","message":"not for you"}')
        elif "watch" in call.query:
            self.watches.append(begin(call))
        else:
            is_last = call.query.get("continue") == "next page"
            call.respond(200, json.dumps({
                "metadata": {"resourceVersion": "1", "continue": "" if is_last else "next page"},
                "items": [{"metadata": {"name": name, "uid": "1"}}] * is_last}).encode())


def followers(rig):
    return rig.proxy.status()["shared_watches"]["followers"]


def test_watches_go_on_alone_while_the_objects_cannot_be_read_and_the_log_says_why(new_rig):
    rig = new_rig({}, backends=1)
    api = Api(rig.backends[0])
    watches = [rig.connect().open("GET", WATCH) for _ in range(3)]
    rig.wait(lambda: followers(rig) == 2 and len(api.watches) == 2, "them to share")

    api.is_readable = False
    api.watches[0].send(error(410))
    api.watches[1].send(b"no event\n")
    rig.wait(lambda: followers(rig) == 0 and "not for you" in rig.proxy.log(), "sharing to stop")
    api.history.change()
    for watch in watches:
        watch.wait_events(1)
        assert watch.body == api.history.since(1) and watch.ending is None


def test_nothing_is_read_while_sharing_is_off(new_rig):
    def readers():
        return {(call.header("x-remote-user"), call.header("x-remote-group"), call.method)
                for call in backend.probes if call.path.startswith("/apis/")}

    rig = new_rig({"share_watches": False}, backends=1)
    Api(backend := rig.backends[0])
    for _ in range(2):
        rig.connect().open("GET", WATCH)
    probes = len(backend.probes)
    rig.wait(lambda: len(backend.probes) > probes + 3, "a few health checks")
    assert readers() == set()

    assert rig.proxy.reload({"share_watches": True})
    for _ in range(2):
        rig.connect().open("GET", WATCH)
    rig.wait(lambda: followers(rig) > 0, "them to share")
    assert readers() == {("kubefront:sharing", "system:masters", "GET")}
