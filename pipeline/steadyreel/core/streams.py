"""Ways to walk through a stream of frames without holding all of it."""

from collections import deque
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing


def prefetch[T](items: Generator[T], depth: int) -> Generator[T]:
    """The same items, made on another thread up to `depth` before they are asked for. No item may be None."""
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


def windows[T](items: Iterable[T], behind: int, ahead: int) -> Iterator[tuple[list[T], int]]:
    """For each item, the items from `behind` before it to `ahead` after it, and its own index among them."""
    window, index = deque[T](), 0
    for item in items:
        window.append(item)
        if len(window) - index > ahead:
            yield list(window), index
            if index < behind:
                index += 1
            else:
                window.popleft()
    for last in range(index, len(window)):
        first = max(0, last - behind)
        yield list(window)[first:], last - first
