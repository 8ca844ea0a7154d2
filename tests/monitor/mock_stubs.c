/* No MPI, though its names sound like it. */
int MPI_Rank = 7;

int MPI_Barrier(int milliseconds)
{
    return milliseconds;
}
