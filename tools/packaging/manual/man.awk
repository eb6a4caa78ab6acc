# Generates the man page by filling in memshim.1.in. It runs after interface.awk, which describes
# the arrays that are used here. The variables `version` and `date` go in the page's footer.

# Escapes text for roff, and sets what is between backquotes in bold.
function roff(text) {
    text = replace(replace(replace(text, "\\", "\\e"), "-", "\\-"), "'", "\\(aq")
    text = replace(text, "~", "\\(ti")
    while (match(text, /`[^`]*`/)) {
        text = substr(text, 1, RSTART - 1) "\\fB" substr(text, RSTART + 1, RLENGTH - 2) "\\fR" \
            substr(text, RSTART + RLENGTH)
    }
    return (text ~ /^\./ ? "\\&" : "") text
}

function print_usage(c,    name) {
    name = "memshim" (c == "" ? "" : " " c)
    print ".SY \"" name "\""
    if (usage[c] != name) {
        print roff(substr(usage[c], length(name) + 2))
    }
    print ".YS"
}

# Prints a paragraph for each flag that the help describes. Other flags appear only in the usage
# line.
function print_flags(c,    i, f, name) {
    for (i = 1; i <= flags[c]; i++) {
        f = flag[c, i]
        if (meaning[c, f] == "") {
            continue
        }
        print ".TP"
        printf "%s", operand_for[c, f] == "" ? "" : "\\fI" operand_for[c, f] "\\fR, "
        print roff("`" f "`") (value[c, f] == "" ? "" : " \\fI" value[c, f] "\\fR")
        name = variable_set_by(c, f)
        print roff(name == "" ? meaning[c, f] : "`" name "`: " meaning[c, f])
        if (after[c, f] != "") {
            print ".PP"
            print roff(after[c, f])
        }
    }
}

function print_command(c) {
    print ".SS " c
    print roff(about[c] != "" ? about[c] : toupper(substr(summary[c], 1, 1)) substr(summary[c], 2) ".")
    print_flags(c)
}

function print_variable(name) {
    print ".TP"
    print roff("`" name "`, `" flag_of[name] "`")
    print roff(purpose[name])
    print ".br"
    print roff("Accepts: " accepts[name])
    print ".br"
    print roff("Default: " (default_of[name] == "" ? "none" : default_of[name]))
}

$0 == "@SYNOPSIS@" {
    print_usage("")
    for (n = 1; n <= commands; n++) {
        print_usage(command[n])
    }
    next
}

$0 == "@FLAGS@" {
    print_flags("")
    next
}

$0 == "@COMMANDS@" {
    for (n = 1; n <= commands; n++) {
        print_command(command[n])
    }
    next
}

$0 == "@VARIABLES@" {
    for (n = 1; n <= variables; n++) {
        print_variable(variable[n])
    }
    next
}

{ print replace(replace($0, "@VERSION@", version), "@DATE@", date) }
