"""Rank 0 works three times as long as the others. Each rank prints its part of the time in MPI.

The argument says how a rank waits: in a call that blocks, in a loop that polls, or in one that also sleeps.
"""
import sys
import time

from mpi4py import MPI

world, how = MPI.COMM_WORLD, sys.argv[1]
begun, waited = time.monotonic(), 0
for step in range(50):
    finish = time.monotonic() + (0.03 if world.rank == 0 else 0.01)
    while time.monotonic() < finish:
        pass
    waited -= time.monotonic()
    if how == "block":
        world.allreduce(step)
    else:
        request = world.Ibarrier()
        while not request.Test():
            if how == "doze":
                time.sleep(0.0002)
    waited += time.monotonic()
print(f"rank {world.rank} mpi {waited / (time.monotonic() - begun):.3f}")
