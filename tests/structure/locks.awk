# Checks the naming rule for the shim's lock (see "The lock" in docs/architecture.md). It prints
# each function that may release its caller's lock although its name does not end in `_unlocking`,
# and each function that returns with the lock in another state than at entry. It fails if it prints
# anything.
#
# The script reads each function from top to bottom and ignores branches. So a function must take
# and release the lock on one path only. A macro counts as a function.

function complain(what) {
    print FILENAME ":" FNR ": " name " " what
    failed = 1
}

function begin(line) {
    match(line, /[A-Za-z0-9_#]+\(/)
    name = substr(line, RSTART, RLENGTH - 1)
    may_drop = name ~ /_unlocking$/
    held = may_drop
    start = FNR
}

function end_body() {
    if (name != "" && held != may_drop) complain("returns with the lock changed")
    name = ""
}

/^(#define )?[A-Za-z].*\(/ && name == "" { begin($0); in_body = is_macro = /^#define/ }

/{$/ { in_body = 1 }

# A statement that ends before any body began was only a declaration or a use of a macro.
!in_body && /[;)]$/ { name = "" }

name != "" && FNR > start && $0 !~ /^ *(\/\*|\*)/ {
    if (/process_lock\(\)/ && held++) complain("takes the lock twice")
    if (/process_unlock\(\)/ && !held--) complain("gives up the lock, and its name does not say so")
    if (/_unlocking\(/ && !/WITH_LOCK/ && !held) complain("may give up the lock, and its name does not say so")
    if (/^ *return[ ;]/ && held != may_drop) complain("returns with the lock changed")
}

/^}/ || (is_macro && !/\\$/) { end_body() }

END { exit failed }
