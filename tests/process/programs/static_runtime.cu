/* Built by nvcc with its default, static runtime. That stops at private tables which simgpu lacks,
 * but only after it has looked up the whole API. This prints where each of the pointers that it
 * then holds leads. */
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
