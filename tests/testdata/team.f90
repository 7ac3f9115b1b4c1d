! Has no threads but OpenMP's. Its output brings along the Fortran library's code for starting one.
program team
  integer :: threads = 0
  !$omp parallel reduction(+:threads)
  threads = 1
  !$omp end parallel
  write (0, *) threads
end program
