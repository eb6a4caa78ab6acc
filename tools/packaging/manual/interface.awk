# Collects memshim's commands, flags and environment variables, for the man page and for shell
# completion. It parses the help output of the program that the awk variable `memshim` names, so the
# generated files always match that program. Each other awk program in this folder runs after this
# one, and fills in a template from these arrays:
#
#   command[1..commands]         the commands' names. The name "" stands for memshim itself
#   summary[c], usage[c]         the line for command c in `memshim --help`, and its usage line
#   about[c]                     the text before its first flag
#   operands[c]                  "command", "files" or "none"
#   flag[c, 1..flags[c]]         its flags. For each flag f there are also:
#     meaning[c, f]              what the help says of it
#     after[c, f]                the text between this flag and the next, if there is any
#     value[c, f]                the placeholder for its value, or "" for a switch
#     choices[c, f]              the words that the value may be, with spaces between them
#     takes_path[c, f]           whether the value may be a path
#     operand_for[c, f]          the operand that does the same as the flag, if there is one
#   variable[1..variables]       the environment variables, each with flag_of, default_of, accepts
#                                and purpose. variable_of[f] leads from a flag back to its variable

function fail(message) {
    print "manual: " message >"/dev/stderr"
    exit 1
}

# Runs memshim with the arguments, stores its output in lines[1..], and returns the number of lines.
function ask(arguments, lines,    shell_line, count, line) {
    shell_line = "'" memshim "' " arguments
    while ((shell_line | getline line) > 0) {
        lines[++count] = line
    }
    if (close(shell_line) != 0 || count == 0) {
        fail(shell_line " failed")
    }
    return count
}

# Returns the text with every `old` replaced by `new`, both taken literally. It avoids gsub, whose
# handling of a backslash in the replacement differs between implementations of awk.
function replace(text, old, new,    done, at) {
    while ((at = index(text, old)) > 0) {
        done = done substr(text, 1, at - 1) new
        text = substr(text, at + length(old))
    }
    return done text
}

# Finds the literal values in "a, b, c; remark", "remark: a, b, or a file" and "a size, or auto".
# A single word before a comma, as in "parameters, as in 7B", is not a list.
function listed_words(text,    items, count, i, words, found) {
    sub(/;.*/, "", text)
    sub(/.*: /, "", text)
    count = split(text, items, ", ")
    for (i = 1; i <= count; i++) {
        if (items[i] ~ /^(or )?[a-z0-9_]+$/) {
            found += 1 + sub(/^or /, "", items[i])
            words = words " " items[i]
        }
    }
    return found >= 2 ? substr(words, 2) : ""
}

# The usage line shows each switch as [--name]. Any other flag takes a value.
function add_flag(c, f, placeholder, text) {
    flag[c, ++flags[c]] = f
    meaning[c, f] = text
    value[c, f] = placeholder != "" || c == "" || index(usage[c], "[" f "]") ? placeholder : "VALUE"
}

# Reads a row such as "  --name VALUE  meaning" or "  OPERAND, --name  meaning", and returns the name.
function read_row(c, line,    head, words, operand) {
    if (!match(line, /[^ ]  +/)) {
        fail("expected two spaces before the meaning in: " line)
    }
    head = substr(line, 3, RSTART - 2)
    line = substr(line, RSTART + RLENGTH)
    if (match(head, /^[A-Z]+, /)) {
        operand = substr(head, 1, RLENGTH - 2)
        head = substr(head, RLENGTH + 1)
    }
    split(head, words, " ")
    if (head ~ /^--[a-z0-9-]+( [A-Z]+)?$/) {
        add_flag(c, words[1], operand words[2], line)
        operand_for[c, words[1]] = operand
    } else if (c == "" && head ~ /^[a-z-]+$/) {
        command[++commands] = head
        summary[head] = line
    } else {
        fail("expected a command or a flag at the start of the row: " head)
    }
    return words[1]
}

# Adds the flags that appear only in the usage line, and finds which operands the command takes.
function read_usage(c,    rest, words) {
    rest = usage[c]
    while (match(rest, /--[a-z][a-z0-9-]*( [A-Z]+)?/)) {
        split(substr(rest, RSTART, RLENGTH), words, " ")
        rest = substr(rest, RSTART + RLENGTH)
        if (!((c, words[1]) in value)) {
            add_flag(c, words[1], words[2], "")
        }
    }
    rest = usage[c]
    gsub(/\[--[^]]*\]/, "", rest)
    operands[c] = rest ~ /COMMAND/ ? "command" : rest ~ /[A-Z]/ ? "files" : "none"
}

function read_help(c,    lines, count, i, f, line) {
    count = ask(c " --help", lines)
    usage[c] = lines[1]
    if (!sub(/^usage: /, "", usage[c])) {
        fail("expected a usage line, and got: " lines[1])
    }
    for (i = 2; i <= count; i++) {
        line = lines[i]
        if (sub(/^   +/, " ", line)) {
            meaning[c, f] = meaning[c, f] line
        } else if (line ~ /^  /) {
            f = read_row(c, line)
        } else if (line != "" && f == "") {
            about[c] = about[c] (about[c] == "" ? "" : " ") line
        } else if (line != "") {
            after[c, f] = after[c, f] (after[c, f] == "" ? "" : " ") line
        }
    }
    read_usage(c)
    for (i = 1; i <= flags[c]; i++) {
        f = flag[c, i]
        choices[c, f] = listed_words(meaning[c, f])
        takes_path[c, f] = value[c, f] ~ /FILE|OUT/ || meaning[c, f] ~ /^a path|^the .*model/
    }
}

function read_variables(    lines, count, i, cells, name) {
    count = ask("options --markdown", lines)
    for (i = 3; i <= count; i++) {
        if (split(lines[i], cells, / ?\| ?/) != 7) {
            fail("expected five cells in: " lines[i])
        }
        name = variable[++variables] = replace(cells[2], "`", "")
        flag_of[name] = replace(cells[3], "`", "")
        variable_of[flag_of[name]] = name
        default_of[name] = cells[4]
        accepts[name] = cells[5]
        purpose[name] = cells[6]
    }
}

# Returns the environment variable that flag f of command c sets, or "". Such a flag is recognized
# by its row in the help, which repeats the text that says what the variable accepts.
function variable_set_by(c, f) {
    return f in variable_of && meaning[c, f] == accepts[variable_of[f]] ? variable_of[f] : ""
}

BEGIN {
    read_help("")
    for (n = 1; n <= commands; n++) {
        read_help(command[n])
    }
    read_variables()
}
