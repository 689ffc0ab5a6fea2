"""Follow links between things to their groups. SciPy's `DisjointSet` takes long to import."""

from collections.abc import Hashable


class LinkedSets:
    """Each thing is a set of its own, until it is linked to another."""

    def __init__(self) -> None:
        self._parent: dict[Hashable, Hashable] = {}

    def root(self, member: Hashable) -> Hashable:
        """The member that stands for the whole of this one's set."""
        parent = self._parent
        while parent.setdefault(member, member) != member:
            parent[member] = parent[parent[member]]
            member = parent[member]
        return member

    def link(self, first: Hashable, second: Hashable) -> None:
        self._parent[self.root(first)] = self.root(second)
