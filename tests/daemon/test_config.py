import shutil
import subprocess
from importlib.resources import files

import pytest

from beliefscan.compute.errors import InputError
from beliefscan.daemon.config import Config, load_config
from tests.daemon.harness import cli


def test_the_example_states_the_defaults():
    assert load_config(files("beliefscan.systemd") / "beliefscan.toml") == Config()


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("[scan]\npich = 2", "scan: unknown key `pich`"),
        ("[scan]\npitch = nan", "scan.pitch"),
        ('[journal]\nlimit_mb = "lots"', "journal.limit_mb"),
        ("[hardware]", "hardware: missing required key `sensor`"),
        ('name = ""', "name: must be a short line"),
        ("name = rig", "line 1"),
        ('[bus]\ncommands = "tcp://*:7701"', "curve = true"),
        ('[bus]\nevents = "tcp://192.0.2.1:7700"', "curve = true"),
        ('[bus]\nevents = "7700"', "must look like"),
        pytest.param("a = " + "[" * 5000, "not valid TOML", id="nested"),
    ],
)
def test_errors_name_the_key(tmp_path, text, complaint):
    (tmp_path / "rig.toml").write_text(text)
    with pytest.raises(InputError, match=complaint):
        load_config(tmp_path / "rig.toml")


def test_a_file_from_notepad_reads_the_same(tmp_path):
    (tmp_path / "rig.toml").write_bytes(
        '\ufeffname = "Prüfstand"\r\n[scan]\r\npitch = 2\r\n'.encode()
    )
    config = load_config(tmp_path / "rig.toml")
    assert (config.name, config.scan.pitch) == ("Prüfstand", 2.0)


def test_installing_keeps_the_users_config(tmp_path):
    cli("service", "install", "--root", tmp_path)
    config = tmp_path / "etc/beliefscan/beliefscan.toml"
    config.write_text('name = "mine"')
    cli("service", "install", "--root", tmp_path)
    assert load_config(config).name == "mine"


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd-analyze")
def test_the_unit_is_sound_and_hardened(tmp_path):
    cli("service", "install", "--root", tmp_path)
    unit = tmp_path / "etc/systemd/system/beliefscan.service"
    subprocess.run(["systemd-analyze", "verify", "--recursive-errors=no", unit], check=True)
    security = ["systemd-analyze", "security", "--offline=true", "--threshold=20", unit]
    subprocess.run(security, check=True, capture_output=True)


def test_the_unit_allows_every_kind_of_socket_that_zeromq_opens():
    unit = (files("beliefscan.systemd") / "beliefscan.service").read_text().splitlines()
    [families] = [line.partition("=")[2] for line in unit if line.startswith("RestrictAddress")]
    assert set(families.split()) == {"AF_UNIX", "AF_INET", "AF_INET6", "AF_NETLINK"}
