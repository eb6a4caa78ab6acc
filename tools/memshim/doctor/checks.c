#include "tools/memshim/doctor/checks.h"

#define FREE_MEMORY "Run the doctor again when 512 MiB are free on the card and on the host."

const struct doctor_check doctor_checks[] = {
    {"host_pages", "host-backed pages, and moves to and from them", STAKE_OFFLOAD, false,
     "In Docker, add --cap-add SYS_NICE. Otherwise install a driver for CUDA 12.6 or newer, on "
     "native Linux. Until then memshim only observes."},
    {"tma", "TMA loads and stores on host pages", STAKE_OFFLOAD, false,
     "Try a newer driver. Until then memshim only observes on this card."},
    {"atomics", "a kernel's atomics on host pages", STAKE_OFFLOAD, false,
     "Use MEMSHIM_MODE=observe on this machine: kernels that add atomically could go wrong."},
    {"float_atomics", "float, half and bf16 atomics on host pages", STAKE_OFFLOAD, false,
     "Use MEMSHIM_MODE=observe on this machine: backward passes could go wrong."},
    {"digests", "the kernel that hashes pages to detect changes", STAKE_LIMITS, false,
     "Try a newer driver. Until then every eviction copies, and MEMSHIM_VERIFY=on checks nothing."},
    {"copies_across_pages", "one copy across two device or two host pages", STAKE_OFFLOAD, false,
     "Use MEMSHIM_MODE=observe until a newer driver passes: large copies would fail."},
    {"copies_across_tiers", "one copy across device and host pages", STAKE_NONE, false, NULL},
    {"copies_do_not_block", "a copy to a host page returns at once", STAKE_LIMITS, false,
     "Moves stall the program, and can hang it if one of its streams waits for the host. Try a "
     "newer "
     "driver."},
    {"host_copies_do_not_block", "a copy between host pages returns at once", STAKE_NONE, false,
     NULL},
    {"peer_copies", "copies to a second GPU without peer access", STAKE_LIMITS, false,
     "Give each process one GPU, with CUDA_VISIBLE_DEVICES, or copy through the CPU."},
    {"remap_beside_kernel", "a remap while a kernel is running", STAKE_LIMITS, false,
     "Results are still right, but moves stall the GPU. Set MEMSHIM_OVERLAP=off, and try a larger "
     "MEMSHIM_PAGE_SIZE."},
    {"map_during_capture", "mapping during a graph capture", STAKE_LIMITS, false,
     "Do not capture CUDA graphs under memshim, or allocate their memory before the capture."},
    {"unmap_during_capture", "unmapping during a graph capture", STAKE_NONE, false, NULL},
    {"replay_after_remap", "a graph's replay after a remap", STAKE_LIMITS, false,
     "Do not use CUDA graphs under memshim; with torch.compile, leave out "
     "mode=\"reduce-overhead\"."},
    {"ipc", "sharing a page with another process", STAKE_LIMITS, false,
     "Pass tensors between processes on the CPU."},
    {"parameter_layouts", "reading a kernel's parameters", STAKE_LIMITS, false,
     "Install a driver for CUDA 12.4 or newer. Until then kernels use offloaded memory over PCIe."},
    {"library_kernels", "reading a CUDA runtime kernel's parameters", STAKE_LIMITS, false,
     "Install a driver for CUDA 12.4 or newer. Until then PyTorch's kernels use offloaded memory "
     "over PCIe."},
    {"blas_stays_inside", "cuBLAS stays inside its matrices", STAKE_LIMITS, false,
     "Set MEMSHIM_OVERLAP=off, so that no page moves while a matmul runs."},
    {"offload", "a job at twice its limit, under memshim", STAKE_OFFLOAD, true,
     "Do not offload on this machine. `make gpu-check` shows more."},
    {"library_launches", "cuBLAS's launches are visible to memshim", STAKE_OFFLOAD, true,
     "Use MEMSHIM_POLICY=spill, under which no page moves, or another version of cuBLAS."},
    {"profiler", "a job under memshim and a profiler", STAKE_LIMITS, true,
     "Profile with MEMSHIM_MODE=observe."},
    {"rates", "measuring PCIe and device memory bandwidth", STAKE_LIMITS, false, FREE_MEMORY},
    {"costs", "measuring the cost of driver calls", STAKE_LIMITS, false, FREE_MEMORY},
    {"compute", "measuring a matmul", STAKE_LIMITS, false, FREE_MEMORY},
};

const size_t doctor_check_count = COUNT(doctor_checks);
