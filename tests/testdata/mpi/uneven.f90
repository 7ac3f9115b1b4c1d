! Rank 0 works three times as long as the others, which wait in a barrier or, given an argument, in a loop of MPI_Test.
! Each rank prints its part of the time in MPI.
program uneven
  use mpi_f08
  implicit none
  integer :: rank, step
  logical :: done
  double precision :: begun, waited, finish
  type(MPI_Request) :: request

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  begun = MPI_Wtime()
  waited = 0
  do step = 1, 50
    finish = MPI_Wtime() + merge(0.03d0, 0.01d0, rank == 0)
    do while (MPI_Wtime() < finish)
    end do
    waited = waited - MPI_Wtime()
    if (command_argument_count() == 0) then
      call older_barrier()
    else
      call MPI_Ibarrier(MPI_COMM_WORLD, request)
      done = .false.
      do while (.not. done)
        call MPI_Test(request, done, MPI_STATUS_IGNORE)
      end do
    end if
    waited = waited + MPI_Wtime()
  end do
  print '(a, i0, a, f5.3)', 'rank ', rank, ' mpi ', waited / (MPI_Wtime() - begun)
  call MPI_Finalize()
end program

subroutine older_barrier()
  use mpi
  implicit none
  integer :: error
  call MPI_Barrier(MPI_COMM_WORLD, error)
end subroutine
