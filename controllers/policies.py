"""Which policy routes which fabric."""

from controllers.ecmp import Ecmp
from controllers.policy import Policy
from controllers.two_path import TwoPath
from testbed.fabric import Fabric

DEFAULT_POLICIES: dict[str, type[Policy]] = {"zcube": TwoPath, "roft": Ecmp}


def default_policy(fabric: Fabric) -> Policy:
    return DEFAULT_POLICIES[fabric.kind](fabric)
