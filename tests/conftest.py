"""Settings for every Python test."""

import pytest

pytest.register_assert_rewrite("support")


def pytest_collection_modifyitems(config, items):
    """On an older Kubernetes, pytest reports the tests of what it lacks as deselected."""
    from support import release
    lacking = [item for item in items
               if any(not release.has(*mark.args) for mark in item.iter_markers("needs"))]
    config.hook.pytest_deselected(items=lacking)
    items[:] = [item for item in items if item not in lacking]


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    """A test that cannot run must fail: a skip would hide the gap."""
    report = (yield).get_result()
    if report.skipped:
        report.outcome = "failed"
        report.longrepr = f"tests may not skip: {report.longrepr}"


@pytest.fixture(autouse=True, scope="session")
def direct_connections():
    """Keeps an HTTP proxy in the user's environment away from the tests' servers."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NO_PROXY", "*")
        patch.setenv("no_proxy", "*")
        yield
