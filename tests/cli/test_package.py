"""What the packages hold. e2e/test_operations.py has them serve kubectl."""

import os
import re
import shlex
import tarfile

import pytest

from support import packages
from support.process import SOURCE_DIR, run

UNITS = "usr/lib/systemd/system"


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return packages.unpack_deb(packages.pack(tmp_path_factory.mktemp("deb"), "DEB"))


def test_an_install_stays_below_its_prefix_and_equals_the_tarball(tmp_path):
    prefix = tmp_path / "a prefix"
    written = {str(path.relative_to(prefix)) for path in packages.install(prefix) if path.is_file()}
    assert {"bin/kubefront", "lib/systemd/system/kubefront.service", "share/man/man1/kubefront.1",
            "lib/sysusers.d/kubefront.conf", "share/kubefront/kubefront.yaml",
            "share/doc/kubefront/examples/discovery/rbac.yaml"} <= written
    with tarfile.open(packages.pack(tmp_path, "TGZ")) as tarball:
        assert {each.name.split("/", 1)[1] for each in tarball if each.isfile()} == written


def test_a_clusters_unit_has_the_sandbox_and_the_limits_of_the_single_one():
    single, template = ({line for line in (SOURCE_DIR / "packaging" / name).read_text().splitlines()
                         if not line.startswith("#")}
                        for name in ("kubefront.service", "kubefront@.service"))
    assert {line.partition("=")[0] for line in single - template} == {
        "Description", "Wants", "ExecStart", "ExecReload", "User", "Group", "StateDirectory",
        "LogsDirectory", "ReadWritePaths", "AmbientCapabilities", "CapabilityBoundingSet"}


def test_the_deb_names_its_libraries_and_leaves_the_config_to_the_operator(root):
    depends = re.search(r"^Depends: (.*)", (root / "DEBIAN/control").read_text(), re.M)[1]
    assert "libssl3" in depends and "libnghttp2" in depends
    assert not (root / "etc").exists()
    assert all(os.access(root / "DEBIAN" / name, os.X_OK) for name in ("postinst", "prerm"))


def test_the_default_config_asks_for_backends(root):
    config = root / "usr/share/kubefront/kubefront.yaml"
    checked = run([root / "usr/bin/kubefront", "check", "--config", config], check=False)
    assert checked.returncode == 1
    assert "list the apiservers" in checked.stderr + checked.stdout


@pytest.mark.parametrize("name", ["kubefront", "kubefront@", "kubefront-router"])
def test_systemd_accepts_the_unit_and_finds_it_hardened(root, tmp_path, name):
    # systemd-analyze wants the program to exist, and it is not installed here.
    text = (root / UNITS / f"{name}.service").read_text()
    unit = tmp_path / f"{name.replace('@', '@prod')}.service"
    unit.write_text(text.replace("=kubefront ", f"={root}/usr/bin/kubefront "))
    assert "kubefront" not in run(["systemd-analyze", "verify", "--man=no", unit]).stderr
    run(["systemd-analyze", "security", "--offline=true", "--threshold=25", unit])


def test_the_man_page_is_clean_and_has_every_option(root):
    page = run(["man", "--warnings", "--local-file", root / "usr/share/man/man1/kubefront.1.gz"],
               env={**os.environ, "MANWIDTH": "200", "LC_ALL": "C.UTF-8"})
    assert page.stderr == ""
    for command in "run", "certs issue", "drain":
        section = page.stdout.split(f"\n   kubefront {command}\n")[1].split("\n   kubefront ")[0]
        usage = run([root / "usr/bin/kubefront", *command.split(), "--help"]).stdout
        options = set(re.findall(r"--[a-z-]+", usage)) - {"--help"}
        assert options and options <= set(re.findall(r"--[a-z-]+", section))


@pytest.mark.parametrize("typed, offered", [
    ("st", ["status"]),
    ("certs is", ["issue"]),
    ("certs issue --ou", ["--out"]),
    ("drain cp1 --f", ["--force"]),
    ("status -o ", ["text", "json"]),
    ("status --admin ", []),
    ("run --config kube", ["kubefront.yaml"]),
    ("run --pki ", ["pki"]),
])
def test_bash_completes(root, tmp_path, typed, offered):
    (tmp_path / "kubefront.yaml").touch()
    (tmp_path / "pki").mkdir()
    words = ["kubefront", *typed.split(" ")]
    script = f"""source {root}/usr/share/bash-completion/completions/kubefront
        COMP_WORDS=({shlex.join(words)}) COMP_CWORD={len(words) - 1}
        _kubefront kubefront {shlex.join([words[-1], words[-2]])}
        echo "${{COMPREPLY[@]}}" """
    assert run(["bash", "-c", script], cwd=tmp_path).stdout.split() == offered


@pytest.mark.parametrize("typed, completed", [
    ("stat", "status"),
    ("certs iss", "certs issue"),
    ("certs issue --endp", "certs issue --endpoint"),
    ("status -o j", "status -o json"),
])
def test_zsh_completes(root, typed, completed):
    # Completion needs a terminal, which zpty gives. The stand-in program shows what it was given.
    (root / ".zshrc").write_text(f"fpath=({root}/usr/share/zsh/vendor-completions $fpath)\n"
                                 f"autoload compinit; compinit -u -d {root}/zcompdump\n"
                                 'kubefront() { print -r "got <$*>" }\nPS1=prompt:\n')
    script = (f"zmodload zsh/zpty; zpty shell ZDOTDIR={root} TERM=vt100 zsh -d -i\n"
              "zpty -r shell seen '*prompt:*'\n"
              f"zpty -w shell $'kubefront {typed}\\t'\n"
              "zpty -r shell seen '*got <*>*'; print -r $seen")
    assert f"got <{completed}>" in run(["zsh", "-f", "-c", script]).stdout


def test_alert_rules_pass_their_tests():
    folder = SOURCE_DIR / "examples/monitoring"
    run(["promtool", "test", "rules", folder / "alerts_test.yaml"])
    alerts = set(re.findall(r"alert: (\w+)", (folder / "alerts.yaml").read_text()))
    assert alerts == set(re.findall(r"alertname: (\w+)", (folder / "alerts_test.yaml").read_text()))
