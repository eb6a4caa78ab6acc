/* A program that nvcc links with its default, static CUDA runtime. On simgpu that runtime fails,
 * because it needs private driver tables that simgpu lacks. But it has looked up the whole driver
 * API by then. The program scans its own data for those function pointers, and prints the library
 * that each points into. */
#include <cuda_runtime.h>
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

extern char __data_start, _end;

int main() {
    void *memory = NULL;
    printf("cudaMalloc: %s\n", cudaGetErrorName(cudaMalloc(&memory, 4)));
    for (void **word = (void **)(((size_t)&__data_start + 7) / 8 * 8); word + 1 <= (void **)&_end;
         word++) {
        Dl_info info;
        if (dladdr(*word, &info) != 0 && info.dli_saddr == *word &&
            strncmp(info.dli_sname, "cu", 2) == 0) {
            printf("%s in %s\n", info.dli_sname, basename(info.dli_fname));
        }
    }
    return 0;
}
