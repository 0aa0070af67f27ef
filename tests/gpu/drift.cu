// Each step moves the positions a little, and after thousands one has left the grid.
// expect: 710
#include <assert.h>

enum { COUNT = 256, CELLS = 9000 };

__global__ void move(int *positions)
{
    positions[threadIdx.x] += threadIdx.x % 4;
}

__global__ void deposit(const int *positions, int *cells)
{
    assert(positions[threadIdx.x] < CELLS);
    cells[positions[threadIdx.x]] = 1;
}

int main()
{
    int *positions, *cells;
    cudaMalloc(&positions, COUNT * sizeof(int));
    cudaMalloc(&cells, CELLS * sizeof(int));
    cudaMemset(positions, 0, COUNT * sizeof(int));
    for (int step = 0; step < 4000 && !cudaDeviceSynchronize(); step++) {
        move<<<1, COUNT>>>(positions);
        deposit<<<1, COUNT>>>(positions, cells);
    }
    return 0;
}
