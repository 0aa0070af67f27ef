// Months numbered from one are uploaded to a kernel that asserts they are numbered from zero.
// expect: 710
// facts: total_by_month
// kind: fault-assert
#include <assert.h>
#include <vector>
#include "case.h"

const int MONTHS = 12, SALES = 20;

__global__ void apply_tax(float *amounts, float rate) {
    amounts[threadIdx.x] *= 1.0f + rate;
}

__global__ void total_by_month(float *totals, const float *amounts, const int *months) {
    int month = months[threadIdx.x];
    assert(month < MONTHS);
    atomicAdd(&totals[month], amounts[threadIdx.x]);
}

int main() {
    std::vector<float> prices(SALES, 9.5f), result(MONTHS);
    std::vector<int> calendar(SALES);
    for (int i = 0; i < SALES; i++) calendar[i] = i % MONTHS + 1;

    float *amounts, *totals;
    int *months;
    CHECK(cudaMalloc(&amounts, SALES * sizeof(float)));
    CHECK(cudaMalloc(&months, SALES * sizeof(int)));
    CHECK(cudaMalloc(&totals, MONTHS * sizeof(float)));
    CHECK(cudaMemcpy(months, calendar.data(), SALES * sizeof(int), cudaMemcpyHostToDevice)); // CAUSE
    CHECK(cudaMemcpy(amounts, prices.data(), SALES * sizeof(float), cudaMemcpyHostToDevice));
    CHECK(cudaMemset(totals, 0, MONTHS * sizeof(float)));

    apply_tax<<<1, SALES>>>(amounts, 0.2f);
    total_by_month<<<1, SALES>>>(totals, amounts, months); // FAILS
    apply_tax<<<1, MONTHS>>>(totals, 0.01f);
    CHECK(cudaMemcpy(result.data(), totals, MONTHS * sizeof(float), cudaMemcpyDeviceToHost));

    CHECK(cudaFree(totals));
    CHECK(cudaFree(months));
    CHECK(cudaFree(amounts));
    puts("ok");
    return 0;
}
