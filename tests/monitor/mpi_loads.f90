! The same as mpi_loads.c.
program loads
    use mpi_f08
    implicit none
    integer :: rank, total
    double precision :: start
    call MPI_Init()
    call MPI_Comm_rank(MPI_COMM_WORLD, rank)
    start = MPI_Wtime()
    do while (MPI_Wtime() < start + 0.1 + 0.2 * rank)
    end do
    call MPI_Allreduce(rank, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD)
    call MPI_Barrier(MPI_COMM_WORLD)
    call MPI_Finalize()
    if (total /= 1) error stop
end program
