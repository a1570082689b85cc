"""The claims that can be counted on a fabric's graph."""

from scenarios.claims.claim import NOT_REPRODUCED, NOT_TESTED, REPRODUCED, Claim
from testbed.distances import distances
from testbed.fabrics import build_fabric


def counted_claim(claim: str, published: str, measured: str, assumptions: str, remark: str = "") -> Claim:
    status = REPRODUCED if measured == published else NOT_REPRODUCED
    return Claim(claim, published, measured, "exact", "counted", assumptions, status, remark)


def structure_claims() -> list[Claim]:
    return [_scale(), _mean_paths(), _sixteen_gpus(), _fewer_switches(), *_untested()]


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


def _untested() -> list[Claim]:
    return [
        Claim(claim, published, "–", "–", "–", "–", NOT_TESTED, f"The testbed has no {missing}.")
        for claim, published, missing in (
            ("Optics and cost", "a third fewer; RMB 210–640 million saved at 10,000 GPUs", "prices"),
            ("Switch counts of other fabrics", "three-tier ROFT, rail-only and HPN", "such fabrics"),
            ("All-to-all on 64 GPUs", "ZCube 2.052 ms, HPN 2.608, ROFT 4.511", "collectives"),
            ("Collectives on 16 GPUs", "equal on ZCube and ROFT", "collectives"),
            ("Training with one leaf down", "slower by 2.8% (ZCube), 9.0% (HPN), 46.9% (ROFT)", "collectives"),
            ("Switchless fabrics for MoE", "20.6–56.2% more cost-effective", "switchless fabrics"),
        )
    ]
