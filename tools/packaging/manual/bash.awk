# Generates the bash completion script by filling in the case statements of memshim.bash.in.
# It runs after interface.awk, which describes the arrays that are used here.

function flag_names(c,    i, names) {
    for (i = 1; i <= flags[c]; i++) {
        names = names " " flag[c, i]
    }
    return names
}

# Returns the flags that every command takes. They appear in memshim's own usage line, but have no
# row in its help.
function common_flags(    i, names) {
    for (i = 1; i <= flags[""]; i++) {
        names = names (meaning["", flag["", i]] == "" ? " " flag["", i] : "")
    }
    return names
}

function print_values(c,    i, f) {
    for (i = 1; i <= flags[c]; i++) {
        f = flag[c, i]
        if (value[c, f] != "") {
            printf "    '%s %s') choices='%s' takes_path=%d ;;\n", c, f, choices[c, f], takes_path[c, f]
        }
    }
}

$0 == "@COMMANDS@" {
    for (n = 1; n <= commands; n++) {
        printf "    %s) flags='%s' operands=%s ;;\n", command[n],
            substr(flag_names(command[n]) common_flags(), 2), operands[command[n]]
    }
    next
}

$0 == "@VALUES@" {
    for (n = 1; n <= commands; n++) {
        print_values(command[n])
    }
    next
}

/@FIRST_WORDS@/ {
    for (n = 1; n <= commands; n++) {
        first_words = first_words " " command[n]
    }
    $0 = replace($0, "@FIRST_WORDS@", substr(first_words flag_names(""), 2))
}

{ print }
