# Prints each function that may give up a lock that it was called with and is not named
# `_unlocking`, and each that returns with the lock changed. It fails if there is one.
#
# It follows a function's text from top to bottom, so a function takes and gives up the lock on
# one path only. A macro counts as a function.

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

# It was only a declaration, or the use of a macro.
!in_body && /[;)]$/ { name = "" }

name != "" && FNR > start && $0 !~ /^ *(\/\*|\*)/ {
    if (/process_lock\(\)/ && held++) complain("takes the lock twice")
    if (/process_unlock\(\)/ && !held--) complain("gives up the lock, and its name does not say so")
    if (/_unlocking\(/ && !/WITH_LOCK/ && !held) complain("may give up the lock, and its name does not say so")
    if (/^ *return[ ;]/ && held != may_drop) complain("returns with the lock changed")
}

/^}/ || (is_macro && !/\\$/) { end_body() }

END { exit failed }
