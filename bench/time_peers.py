"""Times the jobs that peers.lua passes, and prints "peer row seconds" lines.

Each peer works in processes of its own. They all start and compile at once; when the last is
ready they are timed, one at a time. A failure loses only its own job, or its own process's,
and so does a compile that outlasts the peer's patience.
"""

import multiprocessing
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from peers.cpu import LuaJit, Numba, NumPy
from peers.gpu import CuPy, Jax, JaxOnCpu, Torch, TorchCompile
from peers.peer import PATIENCE_SECONDS, Job

PEERS = {peer.name: peer for peer in (CuPy, Torch, TorchCompile, Jax, JaxOnCpu, NumPy, Numba, LuaJit)}


def serve(jobs, connection):
    def attempt(what, action, *arguments):
        try:
            return action(*arguments)
        except Exception as error:
            print(f"{jobs[0].peer} failed on {what}: {error!r:.300}", file=sys.stderr)

    peer = attempt("starting", PEERS[jobs[0].peer])
    if not peer:
        return
    connection.send("started")
    timers = []
    for job in jobs:
        timers.append(attempt(job.name, peer.timer, job))
        connection.send("compiled")
    connection.recv()
    print(peer.name, "version", peer.version, flush=True)
    for job, timer in zip(jobs, timers):
        # The others may have held too much of the device's memory the first time.
        timer = timer or attempt(job.name, peer.timer, job)
        if seconds := timer and attempt(job.name, timer):
            print(peer.name, job.name, seconds, flush=True)
    connection.send("done")
    connection.recv()


def share_out(peer, jobs):
    """A script's first run is long, so where a peer has several processes it gets its own."""
    count = min(peer.processes, max(1, os.cpu_count() - 2))
    apart = [job for job in jobs if job.row == "script" and count > 1]
    others = [job for job in jobs if job not in apart]
    return filter(None, [apart, *(others[index::count] for index in range(count))])


def shares_of(all_jobs):
    for peer in PEERS.values():
        jobs = [job for job in all_jobs if job.peer == peer.name and peer.can_do(job)]
        if jobs and not peer.is_installed():
            print(f"{peer.name} is not installed", file=sys.stderr)
            continue
        yield from share_out(peer, jobs)


def answers(process, connection, order=None, patience=PATIENCE_SECONDS):
    try:
        if order:
            connection.send(order)
        if connection.poll(patience):
            return connection.recv()
    except (EOFError, OSError):
        pass
    process.kill()
    return None


def ready_worker(jobs):
    """A compiler cannot be interrupted, so the process is started again without the job that held it up."""
    if not jobs:
        return None
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.Process(target=serve, args=(jobs, theirs))
    process.start()
    theirs.close()
    if not answers(process, ours):
        return None
    for job in jobs:
        if not answers(process, ours, patience=PEERS[job.peer].compile_patience):
            print(f"{job.peer} did not finish compiling {job.name}", file=sys.stderr)
            return ready_worker([other for other in jobs if other is not job])
    return process, ours


def main():
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")
    multiprocessing.set_start_method("spawn")
    start = time.perf_counter()
    shares = list(shares_of([Job.parse(word) for word in sys.argv[1:]]))
    with ThreadPoolExecutor(len(shares) + 1) as threads:
        ready = list(filter(None, threads.map(ready_worker, shares)))
    print(f"The peers were ready after {time.perf_counter() - start:.0f} s", file=sys.stderr)
    done = [worker for worker in ready if answers(*worker, "time")]
    print(f"The peers were timed after {time.perf_counter() - start:.0f} s", file=sys.stderr)
    for _, connection in done:  # not sooner, since a process's exit would disturb the timing
        connection.send("end")


if __name__ == "__main__":
    main()
