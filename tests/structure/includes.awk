# Prints each include that goes the wrong way between folders, and fails if there is one.

BEGIN {
    # A folder of the shim may include itself, and those of a higher rank.
    count = split("hooks 1 api 1 frameworks 2 cuda 3 profiler 4 process 5 lookup 6", words)
    for (i = 1; i < count; i += 2) rank[words[i]] = words[i + 1]
}

function is_allowed(from, to,    source, target) {
    split(from, source, "/")
    split(to, target, "/")
    if (to ~ /^(tests|tools)\//) return 0
    if (to ~ /^core\/pager\// && from !~ /^core\/pager\//)
        return to == "core/pager/pager.h" && from ~ /^(shim|core\/profile\/(analysis|advice|report))\//
    if (to ~ /^core\/profile\//) return from ~ /^(core\/profile|shim\/profiler|shim\/api)\//
    if (to == "shim/profiler/record.h") return from ~ /^shim\/(profiler|api)\//
    if (to == "shim/memshim.h") return source[2] == "api"
    if (target[1] == "shim")
        return source[1] == "shim" && source[2] in rank &&
               (source[2] == target[2] || rank[source[2]] < rank[target[2]])
    if (source[1] == "policies") return target[1] == "policies" || to == "core/base.h" || to == "core/ring.h"
    return 1
}

/^#include "/ {
    split($0, quoted, "\"")
    if (!is_allowed(FILENAME, quoted[2])) {
        print FILENAME ":" FNR ": must not include " quoted[2]
        failed = 1
    }
}

END { exit failed }
