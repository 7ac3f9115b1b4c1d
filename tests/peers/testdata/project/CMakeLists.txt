# The tests whose names begin with "fails" are meant to fail.
cmake_minimum_required(VERSION 3.21)
project(app C)
find_package(MPI REQUIRED)
find_package(OpenMP REQUIRED)
add_executable(app app.c)
target_link_libraries(app MPI::MPI_C OpenMP::OpenMP_C)

enable_testing()

# Further arguments are properties of the test.
function(add_mpi_test name ranks action)
  add_test(NAME ${name} COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${ranks} ${MPIEXEC_PREFLAGS}
           $<TARGET_FILE:app> ${MPIEXEC_POSTFLAGS} ${action})
  set_tests_properties(${name} PROPERTIES TIMEOUT 40 ${ARGN})
endfunction()

set(no_warnings FAIL_REGULAR_EXPRESSION "[Ww]arning|WARNING")
math(EXPR too_many "${MPIEXEC_MAX_NUMPROCS} + 1")

foreach(copy a b c)
  add_mpi_test(one-rank-${copy} 1 sum ${no_warnings})
  add_mpi_test(every-core-${copy} ${MPIEXEC_MAX_NUMPROCS} sum ${no_warnings})
endforeach()
add_mpi_test(more-ranks-than-cores ${too_many} sum ${no_warnings})
foreach(threads 1 ${too_many})
  add_mpi_test(one-rank-of-${threads}-threads 1 threads ${no_warnings} ENVIRONMENT OMP_NUM_THREADS=${threads})
  add_mpi_test(two-ranks-of-${threads}-threads 2 threads ${no_warnings} ENVIRONMENT OMP_NUM_THREADS=${threads})
endforeach()
add_mpi_test(expected-exit 2 exit WILL_FAIL TRUE)
add_mpi_test(expected-abort 2 abort WILL_FAIL TRUE)
add_mpi_test(fails-by-status 2 exit)
add_mpi_test(fails-by-signal 2 crash)
add_mpi_test(fails-by-warning 2 complain ${no_warnings})
