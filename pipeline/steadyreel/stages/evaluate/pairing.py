"""Which original a video came from, by their names."""

import posixpath
from collections import defaultdict
from typing import NamedTuple

from steadyreel.corpus.contract import Item

ORIGINAL = "original"
_NUS_RESULT = "stb"  # the NUS data set keeps its authors' result Nstb.avi beside N.avi


class Details(NamedTuple):
    original: str | None = None
    why_alone: str | None = None


def paired(videos: list[Item], originals: list[Item] | None) -> list[Item]:
    """The videos, each with its original as a companion where it has one. An original among them is left out."""
    by_name: dict[str, list[Item]] = defaultdict(list)
    by_stem: dict[str, list[Item]] = defaultdict(list)
    for original in videos if originals is None else originals:
        by_name[original.name].append(original)
        by_stem[_stem(original.name)].append(original)

    items, used = [], set()
    for video in videos:
        stem = _stem(video.name)
        # `stabilize` adds its extension to the whole name, and other tools replace it.
        found = [] if originals is None else by_name.get(video.name) or by_name.get(stem) or by_stem.get(stem, [])
        if _is_nus_result(stem) and all(_url(each) == _url(video) for each in found):
            found = by_stem.get(stem.removesuffix(_NUS_RESULT), [])
        if len(found) == 1:
            items.append(with_original(video, found[0]))
            used |= {_url(found[0])} - {_url(video)}
        elif found:
            names = " or ".join(sorted(each.name for each in found))
            items.append(video._replace(details=Details(why_alone=f"its original could be {names}")))
        else:
            why_alone = None if originals is None else "no original has its name"
            items.append(video._replace(details=Details(why_alone=why_alone)))
    return [item for item in items if _url(item) not in used]


def with_original(video: Item, original: Item) -> Item:
    assert original.source
    return video._replace(companions={ORIGINAL: original.source}, details=Details(original.source.url))


def _stem(name: str) -> str:
    return posixpath.splitext(name)[0]


def _is_nus_result(stem: str) -> bool:
    return stem.endswith(_NUS_RESULT) and posixpath.basename(stem).removesuffix(_NUS_RESULT).isdigit()


def _url(item: Item) -> str | None:
    return item.source.url if item.source else None
