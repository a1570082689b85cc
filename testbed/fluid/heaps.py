"""Two priority queues that live in arrays, for compiled code.

numba compiles a function again only when its own file changes. After an edit here, touch kernels.py too.
"""

import numpy as np

from zcube.testbed.compiling import NONE, Index, Records, compiled

_MATCH = np.dtype([("key", "f8"), ("winner", "i8")])


def tournament(players: int) -> Records:
    """A tree in which node 1 always has the lowest key, and the player that has it. All keys begin as infinity."""
    tree = np.zeros(2 * players, _MATCH)
    tree["key"] = np.inf
    tree["winner"][players:] = np.arange(players)
    return tree


@compiled
def set_key(tree: Records, player: int, key: float) -> None:
    node = len(tree) // 2 + player
    if tree[node]["key"] == key:
        return
    tree[node]["key"] = key
    while node > 1:
        node //= 2
        best = tree[2 * node] if tree[2 * node]["key"] <= tree[2 * node + 1]["key"] else tree[2 * node + 1]
        if tree[node]["key"] == best["key"] and tree[node]["winner"] == best["winner"]:
            return
        tree[node]["key"], tree[node]["winner"] = best["key"], best["winner"]


@compiled
def heap_add(nodes: Records, root: int, node: int) -> int:
    """Add a node to a skew heap, and return the new root. Nodes have `key`, `left`, `right` and `parent`."""
    nodes[node]["left"], nodes[node]["right"] = NONE, NONE
    return _merge(nodes, np.int32(root), np.int32(node), np.int32(NONE))


@compiled
def heap_remove(nodes: Records, root: int, node: Index) -> int:
    """Remove any node of a skew heap, and return the new root."""
    parent = nodes[node]["parent"]
    successor = _merge(nodes, nodes[node]["left"], nodes[node]["right"], parent)
    if parent == NONE:
        return successor
    if nodes[parent]["left"] == node:
        nodes[parent]["left"] = successor
    else:
        nodes[parent]["right"] = successor
    return root


@compiled
def _merge(nodes: Records, one: np.int32, other: np.int32, parent: np.int32) -> int:
    root = NONE
    while one != NONE or other != NONE:
        if one == NONE or (other != NONE and nodes[other]["key"] < nodes[one]["key"]):
            one, other = other, one
        nodes[one]["parent"] = parent
        if root == NONE:
            root = int(one)
        else:
            nodes[parent]["left"] = one
        if other == NONE:
            break
        parent, one = one, nodes[one]["right"]
        nodes[parent]["right"] = nodes[parent]["left"]
    return root
