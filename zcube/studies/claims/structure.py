"""The claims that are tested by counting switches, links and hops in a fabric's graph."""

from zcube.studies.claims.claim import NOT_REPRODUCED, REPRODUCED, Claim
from zcube.testbed.fabrics import build_fabric
from zcube.testbed.model.distances import distances


def counted_claim(claim: str, published: str, measured: str, assumptions: str, remark: str = "") -> Claim:
    status = REPRODUCED if measured == published else NOT_REPRODUCED
    return Claim(claim, published, measured, "exact", "counted", assumptions, status, remark)


def structure_claims() -> list[Claim]:
    return [_scale(), _mean_paths(), _sixteen_gpus(), _fewer_switches(), _switch_table()]


def _scale() -> Claim:
    fabric = build_fabric("zcube,gpus=16384,switch=51.2T")
    size_bps = max(map(fabric.capacity_bps, fabric.switch_nodes))
    measured = f"{len(fabric.switches)} switches of {size_bps / 1e12:g}T, {distances(fabric).max_switch_hops} on a path"
    return counted_claim("Scale: 16,384 NICs", "256 switches of 51.2T, 2 on a path", measured, "2×200G NICs")


def _mean_paths() -> Claim:
    means = (distances(build_fabric(f"zcube,gpus={k * k},per_switch={k}")).mean_path_links for k in (32, 64, 128))
    measured = ", ".join(f"{mean:.5f}" for mean in means)
    return counted_claim("Mean shortest path, in links", "2.93939, 2.96923, 2.98450", measured, "ZCube(32, 64, 128; 2)")


def _sixteen_gpus() -> Claim:
    fabrics = map(build_fabric, ("zcube,gpus=16,per_switch=4", "roft,gpus=16,per_leaf=2"))
    measured = " against ".join(f"{fabric.links}×{fabric.ports[-1].rate_bps / 1e9:g}G" for fabric in fabrics)
    return counted_claim("Links for 16 GPUs", "48×200G against 32×400G", measured, "a two-tier ROFT")


def _fewer_switches() -> Claim:
    zcube, roft = map(build_fabric, ("zcube,gpus=1024,per_switch=64", "roft,gpus=1024,per_leaf=32"))
    measured = f"{1 - len(zcube.switches) / len(roft.switches):.0%} fewer"
    return counted_claim("Switches, against a ROFT", "33% fewer", measured, "1,024 GPUs, 25.6T switches, two tiers")


def _switch_table() -> Claim:
    sizes, kinds = ((1024, "12.8T"), (4096, "25.6T"), (16_384, "51.2T")), ("zcube", "roft,tiers=3", "rail-only", "hpn")
    counts = ([len(build_fabric(f"{kind},gpus={n},switch={switch}").switches) for kind in kinds] for n, switch in sizes)
    return counted_claim(
        "Switches of ZCube, ROFT, rail-only and HPN",
        "64/160/96/96; 128/320/192/192; 256/640/384/384",
        "; ".join("/".join(map(str, row)) for row in counts),
        "1,024, 4,096 and 16,384 GPUs; a three-tier ROFT",
    )
