// Device pointers inside device memory: a list that the host links, and a kernel extends.
#include "program.h"

struct Node {
    Node *next;
    int *values;
};

__global__ void append(Node *node, Node *last, int *values)
{
    while (node->next)
        node = node->next;
    *last = {nullptr, values};
    node->next = last;
}

__global__ void total(const Node *node, int *sums)
{
    for (sums[threadIdx.x] = 0; node; node = node->next)
        sums[threadIdx.x] += node->values[threadIdx.x];
}

int main()
{
    Node *head = nullptr, *node;
    int *values, *sums, host[25];
    for (int n = 0; n < 5; n++) {
        for (int i = 0; i < 25; i++)
            host[i] = n * 100 + i;
        CHECK(cudaMalloc(&values, sizeof host));
        CHECK(cudaMalloc(&node, sizeof *node));
        CHECK(cudaMemcpy(values, host, sizeof host, cudaMemcpyHostToDevice));
        Node link = {head, values};
        CHECK(cudaMemcpy(node, &link, sizeof link, cudaMemcpyHostToDevice));
        head = node;
    }
    CHECK(cudaMalloc(&node, sizeof *node));
    CHECK(cudaMalloc(&sums, sizeof host));
    append<<<1, 1>>>(head, node, values);
    total<<<1, 25>>>(head, sums);
    print_sum(sums, 25);
    Node last;
    CHECK(cudaMemcpy(&last, node, sizeof last, cudaMemcpyDeviceToHost));
    return last.values != values;
}
