# Generates the zsh completion script by filling in memshim.zsh.in with specifications for zsh's
# _arguments and _describe. It runs after interface.awk, which describes the arrays used here.

function quoted(text) {
    return "'" replace(text, "'", "'\\''") "'"
}

# Returns the flag's description in brackets, or "". For a flag that sets an environment variable,
# it uses the first sentence about the variable, which says more than the flag's row in the help.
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

# Prints memshim's top-level flags, or only those that every command takes. The latter appear in
# memshim's own usage line, but have no row in its help.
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
