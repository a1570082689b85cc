"""The claims about cost, from plans at the shipped prices."""

from zcube.planning.cost_comparison import compare_plans
from zcube.planning.design.layout import lay_out
from zcube.planning.design.plan import Plan
from zcube.planning.design.prices import SHIPPED, Prices
from zcube.planning.design.site import Site
from zcube.studies.claims.claim import Claim, judged
from zcube.testbed.fabrics import build_fabric
from zcube.testbed.io.yamlfile import read_settings

RMB_PER_USD = 7.0  # assumed


def cost_claims(enough: float) -> list[Claim]:
    prices = read_settings(Prices, SHIPPED, "a price file")

    def planned(spec: str) -> Plan:
        fabric = build_fabric(spec)
        return Plan(fabric, lay_out(fabric, Site()), prices)

    zcube, roft = (f"{kind},gpus=1024,switch=25.6T" for kind in ("zcube", "roft"))
    usual, *others = compare_plans(zcube, roft, Site(), prices)["variants"]
    status, conditions = judged(
        *({row["name"]: row["saving"] >= enough / 3 for row in own} for own in ([usual], others))
    )
    short = "; ".join(f"{row['name']}: {row['saving']:.0%}" for row in others if row["saving"] < enough / 3)
    third = Claim(
        "Cost of switches and optics, against a ROFT",
        "a third less",
        f"{usual['saving']:.0%} less",
        "–",
        "planned",
        "1,024 GPUs, 25.6T switches, two tiers; the shipped prices and site",
        status,
        f"{conditions} It falls short in these cases: {short}.".replace(": -", ": −").strip() if short else conditions,
    )
    ours, theirs = (planned(f"{kind},gpus=10000,switch=51.2T").bill.usd() for kind in ("zcube", "roft"))
    millions = (theirs - ours) * RMB_PER_USD / 1e6
    saved = Claim(
        "Saved at 10,000 GPUs",
        "RMB 210–640 million",
        f"RMB {millions:,.0f} million",
        "–",
        "planned",
        f"51.2T switches, with which this ROFT needs three tiers; RMB {RMB_PER_USD:g} to the dollar",
        judged({"": enough * 210 <= millions <= 640 / enough})[0],
    )
    return [third, saved]
