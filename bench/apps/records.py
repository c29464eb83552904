"""The names that every seed gives its records. None of them hints at an action."""

from typing import NamedTuple

NAMES = """
Alder Aspen Basil Birch Cedar Clover Dahlia Fennel Ginger Hazel Holly Indigo Jasmine Juniper
Laurel Linden Lotus Magnolia Maple Myrtle Nutmeg Olive Orchid Pepper Poplar Quince Rowan Saffron
Sorrel Spruce Tansy Thistle Tulip Violet Walnut Willow Yarrow Zinnia Acacia Bramble
""".split()


class Record(NamedTuple):
    # Counts from 1 in the order of seeding.
    id: int
    name: str


def records(which: int) -> list[Record]:
    """One of two sets that share no record."""
    return [Record(index + 1, name) for index, name in enumerate(NAMES)][which::2]
