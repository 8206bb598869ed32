/* With no arguments: the least that an MPI job can do to show that its ranks communicate.
 * With BYTES and ITERATIONS: the microseconds of one all-reduce of floats, out of place and then in
 * place, timed as `commdiag bench` times it. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

static double microseconds(const void *input, float *output, int count, int iterations, int size) {
    double began = 0;
    for (int iteration = -iterations / 10 - 2; iteration < iterations; iteration++) {
        if (iteration == 0) {
            MPI_Barrier(MPI_COMM_WORLD);
            began = MPI_Wtime();
        }
        MPI_Allreduce(input, output, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
    }
    double took = MPI_Wtime() - began;
    MPI_Allreduce(MPI_IN_PLACE, &took, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    return took / size / iterations * 1e6;
}

int main(int argc, char **argv) {
    int one = 1, sum = 0, size = 0, rank = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (argc == 3) {
        int count = atol(argv[1]) / sizeof(float), iterations = atoi(argv[2]);
        float *input = malloc(count * sizeof(float)), *output = malloc(count * sizeof(float));
        if (!input || !output)
            MPI_Abort(MPI_COMM_WORLD, 1);
        for (int at = 0; at < count; at++)
            input[at] = 1;
        double apart = microseconds(input, output, count, iterations, size);
        double in_place = microseconds(MPI_IN_PLACE, output, count, iterations, size);
        if (rank == 0)
            printf("%f %f\n", apart, in_place);
    }
    MPI_Finalize();
    return sum != size;
}
