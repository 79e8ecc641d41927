import pytest
from hypothesis import given
from hypothesis import strategies as st

from steadyreel.runtime.division import divide
from steadyreel.runtime.sizing import CUDA_BYTES, Demand, Node

GB = 1 << 30


def node(cores, gpus=0, memory_gb=1000):
    return Node(cores, gpus, memory_gb * GB)


@pytest.mark.parametrize(
    ("demand", "nodes", "jobs", "workers", "threads", "on_gpus"),
    [
        (Demand(), [node(8)], 100, 8, 1, 0),
        (Demand(), [node(8)], 2, 2, 4, 0),
        (Demand(), [node(8), node(4, 0, 500), node(0)], 100, 12, 1, 0),
        (Demand(workers=1), [node(8)], 100, 1, 8, 0),
        (Demand(workers=3), [node(2)], 100, 3, 1, 0),
        (Demand(threads=2), [node(8)], 100, 4, 2, 0),
        (Demand(memory_bytes=2 * GB), [node(8, 0, 5)], 100, 2, 4, 0),
        (Demand(memory_bytes=2 * GB), [node(8, 0, 12)], 100, 5, 2, 0),
        (Demand(memory_bytes=2 * GB, workers=8), [node(8, 0, 5)], 100, 2, 4, 0),
        (Demand(memory_bytes=2 * GB), [node(2, 0, 1)], 100, 1, 2, 0),
        (Demand(memory_bytes=9 * GB), [node(2, 0, 4), node(8, 0, 16)], 100, 1, 8, 0),
        (Demand(device="auto"), [node(16, 2), node(64, 0, 4000)], 100, 80, 1, 16),
        (Demand(device="auto"), [node(64, 1)], 100, 64, 1, 8),
        (Demand(device="auto"), [node(8, 2)], 1, 1, 8, 1),
        (Demand(device="auto", memory_bytes=3 * GB // 2), [node(8, 1, 16)], 100, 8, 1, 1),
        (Demand(device="auto", memory_bytes=3 * GB // 2), [node(8, 1, 32)], 100, 8, 1, 8),
        (Demand(device="auto", memory_bytes=3 * GB // 2), [node(2, 1, 3)], 100, 1, 2, 0),
        (Demand(device="auto", workers_per_gpu=3), [node(12, 2), node(8)], 100, 6, 2, 6),
        (Demand(device="cpu"), [node(4, 1)], 100, 4, 1, 0),
        (Demand(device="cuda"), [node(4)], 100, 0, 1, 0),
        (Demand(device="cuda"), [node(32, 1), node(8)], 100, 8, 4, 8),
        (Demand(device="cuda", memory_bytes=3 * GB // 2), [node(8, 1, 16)], 100, 4, 2, 4),
    ],
)
def test_how_a_cluster_is_divided(demand, nodes, jobs, workers, threads, on_gpus):
    division = divide(demand, nodes, jobs)
    assert (division.room(nodes), division.each.threads, division.room_on_gpus(nodes)) == (workers, threads, on_gpus)


def test_workers_are_not_squeezed_onto_a_cluster_that_can_grow():
    nodes = [node(8)]
    assert divide(Demand(workers=200), nodes, 1000, may_grow=True).room(nodes) == 8


def test_the_workers_that_wait_for_new_nodes_want_gpus_as_those_at_work_do():
    nodes, started = [node(12, 1)], []
    division = divide(Demand(device="auto"), nodes, 1000, may_grow=True)
    for _ in range(24):
        started.append(division.next_reservation(nodes, 24, started.count("cuda")).resources.device)
    assert started.count("cuda") == 16


@given(cores=st.integers(1, 192), gpus=st.integers(1, 8), memory_gb=st.integers(2, 800), jobs=st.integers(1, 300))
def test_gpus_leave_no_core_idle_and_cost_no_worker_that_memory_can_keep(cores, gpus, memory_gb, jobs):
    demand, plain, with_gpus = (
        Demand(device="auto", memory_bytes=GB),
        node(cores, 0, memory_gb),
        node(cores, gpus, memory_gb),
    )
    without, division = divide(demand, [plain], jobs), divide(demand, [with_gpus], jobs)
    workers, on_gpus = division.room([with_gpus]), division.room_on_gpus([with_gpus])
    assert workers * division.each.memory_bytes + on_gpus * CUDA_BYTES <= with_gpus.memory_bytes * 1.000001
    assert workers * division.each.threads >= min(cores, 16 * workers)
    if memory_gb >= 1.12 * cores + 2 * gpus:
        assert on_gpus >= 1 and min(workers, jobs) >= min(without.room([plain]), jobs)


@given(
    nodes=st.lists(st.builds(node, st.integers(1, 96), st.integers(0, 2), st.integers(1, 400)), min_size=1, max_size=3),
    share=st.floats(0.001, 0.89),
    workers=st.none() | st.integers(1, 100),
    threads=st.none() | st.integers(1, 100),
    jobs=st.integers(1, 300),
)
def test_a_job_that_the_largest_node_can_hold_gets_a_worker_that_holds_it(nodes, share, workers, threads, jobs):
    needed_bytes = int(share * max(node.memory_bytes for node in nodes))
    division = divide(Demand(workers, threads, "auto", memory_bytes=needed_bytes), nodes, jobs)
    assert division.each.resources.memory_bytes >= needed_bytes
    assert division.room(nodes) >= 1
