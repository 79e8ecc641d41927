import pytest
from hypothesis import given
from hypothesis import strategies as st

from steadyreel.runtime.sizing import Demand, Node, choose_reservation

GB = 1 << 30


def node(cores, gpus=0, memory_gb=1000):
    return Node(cores, gpus, memory_gb * GB)


@pytest.mark.parametrize(
    ("demand", "nodes", "jobs", "workers", "threads", "device"),
    [
        (Demand(), [node(8)], 100, 8, 1, "cpu"),
        (Demand(), [node(8)], 2, 2, 4, "cpu"),
        (Demand(), [node(8), node(4, 0, 500), node(0)], 100, 12, 1, "cpu"),
        (Demand(workers=1), [node(8)], 100, 1, 8, "cpu"),
        (Demand(workers=3), [node(2)], 100, 3, 1, "cpu"),
        (Demand(threads=2), [node(8)], 100, 4, 2, "cpu"),
        (Demand(memory_bytes=2 * GB), [node(8, 0, 5)], 100, 2, 4, "cpu"),
        (Demand(memory_bytes=2 * GB), [node(8, 0, 12)], 100, 5, 2, "cpu"),
        (Demand(memory_bytes=2 * GB, workers=8), [node(8, 0, 5)], 100, 2, 4, "cpu"),
        (Demand(memory_bytes=2 * GB), [node(2, 0, 1)], 100, 1, 2, "cpu"),
        (Demand(memory_bytes=9 * GB), [node(2, 0, 4), node(8, 0, 16)], 100, 1, 8, "cpu"),
        (Demand(device="auto"), [node(16, 2), node(64)], 100, 2, 8, "cuda"),
        (Demand(device="auto", workers_per_gpu=3), [node(12, 2)], 100, 6, 2, "cuda"),
        (Demand(device="cpu"), [node(4, 1)], 100, 4, 1, "cpu"),
        (Demand(device="cuda"), [node(4)], 100, 0, 1, "cuda"),
    ],
)
def test_how_a_cluster_is_divided(demand, nodes, jobs, workers, threads, device):
    reservation = choose_reservation(demand, nodes, jobs)
    resources = reservation.resources
    assert (reservation.fits_in(nodes), resources.threads, resources.device) == (workers, threads, device)


def test_workers_are_not_squeezed_onto_a_cluster_that_can_grow():
    nodes = [node(8)]
    assert choose_reservation(Demand(workers=200), nodes, 1000, may_grow=True).fits_in(nodes) == 8


@given(
    nodes=st.lists(st.builds(node, st.integers(1, 96), st.just(0), st.integers(1, 400)), min_size=1, max_size=3),
    share=st.floats(0.001, 0.89),
    workers=st.none() | st.integers(1, 100),
    threads=st.none() | st.integers(1, 100),
    jobs=st.integers(1, 300),
)
def test_a_job_that_the_largest_node_can_hold_gets_a_worker_that_holds_it(nodes, share, workers, threads, jobs):
    needed_bytes = int(share * max(node.memory_bytes for node in nodes))
    reservation = choose_reservation(Demand(workers, threads, memory_bytes=needed_bytes), nodes, jobs)
    assert reservation.resources.memory_bytes >= needed_bytes
    assert reservation.fits_in(nodes) >= 1
