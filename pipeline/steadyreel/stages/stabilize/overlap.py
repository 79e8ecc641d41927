"""Lets one step of a video's work run on a second core while the next step uses its results."""

from collections import deque
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import TypeVar

T = TypeVar("T")


def ahead(items: Generator[T], depth: int) -> Generator[T]:
    """The same items, made on another thread up to `depth` before they are asked for. None may be None."""
    with closing(items):
        if not depth:
            yield from items
            return
        thread = ThreadPoolExecutor(1)
        try:
            coming = deque(thread.submit(next, items, None) for _ in range(depth))
            while (item := coming.popleft().result()) is not None:
                coming.append(thread.submit(next, items, None))
                yield item
        finally:
            thread.shutdown(cancel_futures=True)
