import pytest

import zcube
from tests.teaching.course import solved, started
from zcube.live.address_file import with_addresses
from zcube.testbed.fabrics import build_fabric

SPEC = "zcube,gpus=4,per_switch=2,gpus_per_server=1"
ROWS = "gpu,port,address\n" + "".join(f"g{g},{p},192.168.{g}.{p + 7}\n" for g in range(4) for p in (0, 1))


@pytest.mark.integration
def test_packets_carry_the_users_addresses(tmp_path, zcube_network):
    work = started("routing", "ada", tmp_path / "work")
    network = zcube_network(
        f"custom,file={work / 'cables.csv'},gpus_per_server=1",
        addresses=work / "addresses.csv",
        controller=solved("routing", "ada", tmp_path / "keys") / "app.py",
    )
    own = {line.split(",")[2] for line in (work / "addresses.csv").read_text().splitlines() if line.startswith("g7,")}
    assert {seen["address"] for seen in network.trace("g0", "g7")} <= own
    assert all(f"inet {address}/32" in network.run("g7", "ip address").stdout for address in own)
    assert network.ping("g0", "g7")
    assert any(
        rule["match"].startswith("to g7 port") and rule["packets"]
        for leaf in network.switches
        for rule in network.rules(leaf)
    )


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("g3,1,192.168.3.8\n", "", "port 1 of g3 has no address"),
        ("192.168.3.8", "192.168.0.7", "line 9: 192.168.0.7 already belongs to g0"),
        ("g3,1", "g3,0", "port 0 of g3 already has"),
        ("g3,1", "g3,2", "g3 has no port 2"),
        ("g3,1", "g4,1", "there is no GPU 'g4'"),
        ("192.168.3.8", "192.168.3.8/24", "is not an address"),
        ("192.168.3.8", "127.0.0.1", "cannot be the address of a NIC"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, old, new, cause):
    (tmp_path / "a.csv").write_text(ROWS.replace(old, new))
    with pytest.raises(zcube.InputError, match=cause):
        with_addresses(build_fabric(SPEC), tmp_path / "a.csv")


def test_the_built_in_controller_refuses_them(tmp_path):
    (tmp_path / "a.csv").write_text(ROWS)
    with pytest.raises(zcube.InputError, match="give --controller too"):
        zcube.Network(SPEC, addresses=tmp_path / "a.csv")
