"""Tests that start their own MPI jobs. Those whose names begin with "test_fails" are meant to fail."""

import os
import subprocess
import sys

import pytest

APP = os.environ["APP"]
TOO_MANY = len(os.sched_getaffinity(0)) + 1


def launch(*words, launcher="mpiexec", text="", **variables):
    job = subprocess.run([launcher, *map(str, words)], input=text, capture_output=True, text=True, timeout=40,
                         env=os.environ | variables)
    print(f"app: status {job.returncode}\n{job.stdout}", end="")
    print(job.stderr, end="", file=sys.stderr)
    return job


def assert_clean(job):
    assert (job.returncode, job.stderr) == (0, "")


@pytest.mark.parametrize("launcher", ["mpiexec", "mpirun"])
@pytest.mark.parametrize("ranks", [1, 2, TOO_MANY])
def test_sum(launcher, ranks):
    job = launch("-n", ranks, APP, "sum", launcher=launcher)
    assert_clean(job)
    assert job.stdout == f"app: {ranks} ranks make 5050\n"


def test_threads():
    job = launch("-n", 2, APP, "threads", OMP_NUM_THREADS="3")
    assert_clean(job)
    assert job.stdout.count("has 3 threads") == 2


def test_input():
    assert "app: read this\n" in launch("-n", 2, APP, "read", text="this\n").stdout


def test_two_programs():
    assert launch("-n", 1, APP, "sum", ":", "-n", 1, APP, "complain").stderr == "app: warning from rank 1\n"


@pytest.mark.parametrize("action, status", [("exit", 3), ("abort", 4)])
def test_status(action, status):
    assert launch("-n", 2, APP, action).returncode == status


def test_mpi4py():
    script = "from mpi4py import MPI; n = MPI.COMM_WORLD.allreduce(1); MPI.COMM_WORLD.rank or print('app:', n)"
    job = launch("-n", 2, sys.executable, "-m", "mpi4py", "-c", script)
    assert_clean(job)
    assert job.stdout == "app: 2\n"


def test_fails_by_warning():
    assert_clean(launch("-n", 2, APP, "complain"))
