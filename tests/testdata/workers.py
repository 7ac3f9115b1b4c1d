"""Starts workers as its argument says, and prints what they have: CPUs by /proc, or a thread count."""
import ctypes
import multiprocessing
import os
import sys
from concurrent.futures import ThreadPoolExecutor


def cpus(_=None):
    with open("/proc/thread-self/status") as status:
        mask = next(line.split()[1] for line in status if line.startswith("Cpus_allowed:"))
    return int(mask.replace(",", ""), 16).bit_count()


def numpy_pools():
    import numpy

    for order in 8, 400:  # MKL counts its cores for the first, and starts a team for the second
        matrix = numpy.ones((order, order))
        matrix @ matrix
        with ThreadPoolExecutor(2) as threads, multiprocessing.get_context("fork").Pool(2) as processes:
            print(cpus(), *threads.map(lambda _: cpus((matrix @ matrix)), [0, 1]), *processes.map(cpus, [0, 1]))


def mkl_threads(_=None):
    import numpy

    numpy.ones((400, 400)) @ numpy.ones((400, 400))
    return ctypes.CDLL("libmkl_rt.so").MKL_Get_Max_Threads()


def mkl_pools():
    print(mkl_threads(), end="", flush=True)
    for method in "fork", "spawn", "forkserver":
        with multiprocessing.get_context(method).Pool(1) as pool:
            print("", pool.apply(mkl_threads), end="", flush=True)
    print()


def data_loader():
    import torch

    torch.ones(400, 400) @ torch.ones(400, 400)
    print(torch.get_num_threads(), *torch.utils.data.DataLoader([0, 1], num_workers=2, collate_fn=cpus))


def torchrun_worker():
    import torch

    os.write(1, f"{torch.get_num_threads()} {cpus()}\n".encode())


def joblib_workers():
    import joblib

    counts = joblib.Parallel(joblib.cpu_count())(joblib.delayed(os.getenv)("OMP_NUM_THREADS") for _ in range(2))
    print(os.environ["OMP_NUM_THREADS"], *counts)


def bind_and_import():
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    import torch

    torch.ones(400, 400) @ torch.ones(400, 400)
    print(torch.get_num_threads(), cpus())


if __name__ == "__main__":
    globals()[sys.argv[1]]()
