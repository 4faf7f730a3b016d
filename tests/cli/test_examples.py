"""No file in examples/ can rot unseen, and the configuration may be saved in any usual way."""

import pytest
import yaml

from support.process import SOURCE_DIR, run
from support.proxy import binary

TESTS = SOURCE_DIR / "tests"
EXAMPLES = SOURCE_DIR / "examples"
CONFIGS = sorted(EXAMPLES.rglob("kubefront*.yaml"))
OTHERS = sorted(path for path in EXAMPLES.rglob("*") if path.is_file() and path not in CONFIGS)


def name(path):
    return str(path.relative_to(EXAMPLES))


def issue(folder, endpoint):
    run([binary(), "certs", "issue", "--create-ca", "--kubeadm-pki", folder / "ca",
         "--endpoint", endpoint, "--out", folder / "pki"])
    return folder / "pki"


@pytest.mark.parametrize("config", CONFIGS, ids=name)
def test_config_passes_check(config, tmp_path):
    keys = yaml.safe_load(config.read_text())
    pki = issue(tmp_path, keys.get("endpoint", "api.example.com:6443"))
    checked = run([binary(), "check", "--config", config, "--pki", pki])
    assert f"ok: {keys.get('mode', 'terminate')} mode" in checked.stdout


def test_every_other_file_is_named_by_a_test():
    tests = "".join(path.read_text() for path in TESTS.rglob("*") if path.suffix in (".py", ".cc"))
    assert [name(path) for path in OTHERS if path.name not in tests] == []


def test_config_from_powershell_mounted_as_kubernetes_does(tmp_path):
    issue(tmp_path, "api.example.com:6443")
    text = (EXAMPLES / "kubefront.yaml").read_text().replace("/etc/kubefront/pki", "pki")
    (tmp_path / "..data").mkdir()
    (tmp_path / "..data/kubefront.yaml").write_text(text, encoding="utf-16", newline="\r\n")
    (tmp_path / "kubefront.yaml").symlink_to("..data/kubefront.yaml")
    checked = run([binary(), "check", "--config", tmp_path / "kubefront.yaml"])
    assert "ok: terminate mode, 3 backends" in checked.stdout


def test_mistyped_key_fails_with_its_line(tmp_path):
    config = tmp_path / "kubefront.yaml"
    config.write_text("mode: passthrough\nbakends: [cp1]\n")
    checked = run([binary(), "check", "--config", config], check=False)
    assert checked.returncode == 1
    assert f'{config}:2: unknown key "bakends"; did you mean "backends"?' in checked.stderr


def test_the_scrape_examples_find_the_headless_service():
    service = yaml.safe_load((EXAMPLES / "discovery/apiservers.yaml").read_text())
    metadata, port = service["metadata"], service["spec"]["ports"][0]["name"]
    (job,) = yaml.safe_load((EXAMPLES / "pods/prometheus.yaml").read_text())["scrape_configs"]
    assert job["relabel_configs"][0]["regex"] == f"{metadata['name']};{port}"
    monitor = yaml.safe_load((EXAMPLES / "pods/service-monitor.yaml").read_text())["spec"]
    assert monitor["selector"]["matchLabels"] == metadata["labels"]
    assert monitor["namespaceSelector"]["matchNames"] == [metadata["namespace"]]
    assert monitor["endpoints"][0]["port"] == port
