"""Runs jobs on workers, and retries those that fail.

pool.py drives each worker (actor.py) through a handle (handle.py). The workers live on a host (host.py): a Ray cluster
(ray_host.py), or this machine alone (local_host.py, with fork_server.py). in_process.py does without workers.
"""
