# Fills in memshim.zsh.in with the specifications that zsh's _arguments and _describe take.

function quoted(text) {
    return "'" replace(text, "'", "'\\''") "'"
}

# For a flag that sets a variable, the first sentence on the variable says more than the flag's row.
function description(c, f,    name, text) {
    name = variable_set_by(c, f)
    text = name == "" ? meaning[c, f] : purpose[name]
    sub(/\.( .*)?$/, "", text)
    return text == "" ? "" : "[" replace(replace(replace(text, "\\", "\\\\"), "]", "\\]"), ":", "\\:") "]"
}

function action(c, f,    words) {
    words = choices[c, f] == "" ? "" : "(" choices[c, f] ")"
    if (!takes_path[c, f]) {
        return words == "" ? " " : words
    }
    return words == "" ? "_files" : " _alternative \"values\\:value\\:" words "\" files\\:file\\:_files"
}

function print_flag(c, f, excludes) {
    if (value[c, f] == "") {
        print "            " quoted(excludes f description(c, f))
    } else {
        print "            " quoted(f "=" description(c, f) ":" tolower(value[c, f]) ":" action(c, f))
    }
}

# The flags in memshim's own usage line, which have no row, are those that every command takes.
function print_own_flags(only_common,    i) {
    for (i = 1; i <= flags[""]; i++) {
        if (!only_common || meaning["", flag["", i]] == "") {
            print_flag("", flag["", i], "(- : *)")
        }
    }
}

function print_command(c,    i) {
    print "    " c ")"
    print "        operands=" operands[c]
    print "        flags=("
    for (i = 1; i <= flags[c]; i++) {
        print_flag(c, flag[c, i], "")
    }
    print_own_flags(1)
    print "        ) ;;"
}

$0 == "@SUMMARIES@" {
    for (n = 1; n <= commands; n++) {
        print "        " quoted(command[n] ":" summary[command[n]])
    }
    next
}

$0 == "@FLAGS@" {
    print_own_flags(0)
    next
}

$0 == "@COMMANDS@" {
    for (n = 1; n <= commands; n++) {
        print_command(command[n])
    }
    next
}

{ print }
