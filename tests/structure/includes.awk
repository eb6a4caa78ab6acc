# Prints each include that goes the wrong way between folders, and fails if there is one.
#
# Each call of `layers` lists the children of one folder, from the top layer down, with a comma
# between those that share a layer. A file may include the files of its own child and of lower
# layers. "." stands for the files that lie directly in the folder. A child that is not listed may
# include none of its siblings and be included by none, so a new folder has to be given a place.

BEGIN {
    layers("", "shim core policies")
    layers("shim/", "hooks,api frameworks cuda profiler process lookup .")
    layers("shim/frameworks/", "cublas,cudnn,nccl torch,kernels,calls")
    layers("shim/cuda/", "ipc,copy submit memory context device probe kernels")
    layers("core/", "profile pager kernels,options .")
    layers("core/pager/", ". placement liveness state migrate memory measure sync")
    layers("core/profile/", "report advice analysis allocations,accounting")
}

function layers(folder, list,    levels, count, level, names, i) {
    is_layered[folder] = 1
    count = split(list, levels, " ")
    for (level = 1; level <= count; level++) {
        split(levels[level], names, ",")
        for (i in names) depth[folder names[i]] = level
    }
}

# Compares the two paths in the deepest folder that holds both.
function goes_down(from, to,    source, target, source_count, target_count, i, folder, a, b) {
    source_count = split(from, source, "/")
    target_count = split(to, target, "/")
    for (i = 1; i < source_count && i < target_count && source[i] == target[i]; i++)
        folder = folder source[i] "/"
    a = folder (i < source_count ? source[i] : ".")
    b = folder (i < target_count ? target[i] : ".")
    return a == b || !(folder in is_layered) || (a in depth && b in depth && depth[a] < depth[b])
}

function is_allowed(from, to) {
    # Every layer of the pager may use the pager's shared types and tunables.
    if (from ~ /^core\/pager\// && to ~ /^core\/pager\/(types|tunables)\.h$/) return 1
    # A policy may use base.h and ring.h, and nothing else in core/.
    if (from ~ /^policies\// && to ~ /^core\//) return to ~ /^core\/(base|ring)\.h$/
    # From outside the pager only pager.h may be included, and only by the shim and by the profile's
    # analysis, advice and report.
    if (to ~ /^core\/pager\// && from !~ /^core\/pager\//)
        return to == "core/pager/pager.h" && from ~ /^(shim|core\/profile\/(analysis|advice|report))\//
    # Within the shim, only the profiler and the public API may reach the profile.
    if (to ~ /^core\/profile\// && from ~ /^shim\// || to == "shim/profiler/record.h")
        return from ~ /^shim\/(profiler|api)\//
    if (to == "shim/memshim.h") return from ~ /^shim\/api\//
    return goes_down(from, to)
}

/^#include "/ {
    split($0, quoted, "\"")
    if (!is_allowed(FILENAME, quoted[2])) {
        print FILENAME ":" FNR ": must not include " quoted[2]
        failed = 1
    }
}

END { exit failed }
