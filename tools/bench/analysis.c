/* Usage: analysis CUBIN...
 *
 * Times the PTX analysis (core/kernels/ptx.h), which decides whether a kernel is bounded, that is,
 * whether all the memory that it can touch is known. Each cubin must embed its PTX, and the file's
 * name up to the first dot must be the name of the kernel to analyze. */
#include "core/kernels/ptx.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static double now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static int compare(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Each kernel is analyzed only once, as in a real job, so the times include cold caches. */
int main(int count, char **paths) {
    static char image[8 * LARGEST_PTX_BYTES];
    static double times_ms[4096];
    size_t judged = 0;
    size_t passed = 0;
    for (int i = 1; i < count && judged < COUNT(times_ms); i++) {
        FILE *file = fopen(paths[i], "re");
        if (file == NULL) {
            perror(paths[i]);
            return 1;
        }
        struct bytes cubin = {image, fread(image, 1, sizeof image, file)};
        fclose(file);
        char *name = basename(paths[i]);
        name[strcspn(name, ".")] = '\0';
        double start_ms = now_ms();
        passed += ptx_judge(ptx_of_cubin(cubin), name).reach != REACH_UNBOUNDED;
        times_ms[judged++] = now_ms() - start_ms;
    }
    qsort(times_ms, judged, sizeof *times_ms, compare);
    printf("%zu kernels, of which %zu are bounded: %.2f ms at the median, %.2f ms at most\n",
           judged, passed, times_ms[judged / 2], times_ms[MAX(judged, 1) - 1]);
    return judged == 0;
}
