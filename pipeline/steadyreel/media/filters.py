"""Chains of FFmpeg filters."""

from collections.abc import Iterator
from typing import Any

from av.filter import Graph


def filter_chain(steps: list[str], threads: int = 1) -> Graph:
    """A graph that runs the filters in order. Each is written as on FFmpeg's command line, `name=arguments`."""
    graph = Graph()
    graph.threads = threads
    nodes = [graph.add(name, arguments or None) for name, _, arguments in (step.partition("=") for step in steps)]
    graph.link_nodes(*nodes).configure()
    return graph


def drain(graph: Graph) -> Iterator[Any]:
    """The frames that the graph has ready."""
    while True:
        try:
            yield graph.pull()
        except (BlockingIOError, EOFError):
            return
