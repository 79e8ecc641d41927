import pytest

from steadyreel.runtime.sizing import Demand, Node, choose_reservation

GB = 1 << 30


@pytest.mark.parametrize(
    ("demand", "nodes", "jobs", "workers", "threads", "device"),
    [
        (Demand(), [Node(8)], 100, 8, 1, "cpu"),
        (Demand(), [Node(8)], 2, 2, 4, "cpu"),
        (Demand(), [Node(8), Node(4), Node(0)], 100, 12, 1, "cpu"),
        (Demand(workers=1), [Node(8)], 100, 1, 8, "cpu"),
        (Demand(workers=3), [Node(2)], 100, 3, 1, "cpu"),
        (Demand(threads=2), [Node(8)], 100, 4, 2, "cpu"),
        (Demand(memory_bytes=2 * GB), [Node(8, 0, 5 * GB)], 100, 2, 4, "cpu"),
        (Demand(memory_bytes=2 * GB), [Node(2, 0, GB)], 100, 1, 2, "cpu"),
        (Demand(device="auto"), [Node(16, 2), Node(64)], 100, 2, 8, "cuda"),
        (Demand(device="auto", workers_per_gpu=3), [Node(12, 2)], 100, 6, 2, "cuda"),
        (Demand(device="cpu"), [Node(4, 1)], 100, 4, 1, "cpu"),
        (Demand(device="cuda"), [Node(4)], 100, 0, 1, "cuda"),
    ],
)
def test_how_a_cluster_is_divided(demand, nodes, jobs, workers, threads, device):
    reservation = choose_reservation(demand, nodes, jobs)
    assert (reservation.fits_in(nodes), reservation.resources.threads, reservation.resources.device) == (
        workers,
        threads,
        device,
    )


def test_workers_are_not_squeezed_onto_a_cluster_that_can_grow():
    nodes = [Node(8)]
    assert choose_reservation(Demand(workers=200), nodes, 1000, may_grow=True).fits_in(nodes) == 8
