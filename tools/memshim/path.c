/* memshim path: prints the absolute path of libmemshim.so, for use in LD_PRELOAD. */
#include "core/text.h"
#include "tools/memshim/commands.h"
#include "tools/memshim/own_files.h"

#include <stdio.h>

int command_path(int count, char **arguments) {
    char path[PATH_MAX];
    if (count == 1 && is_help(arguments[0])) {
        puts("usage: memshim path\n\nPrints the path of libmemshim.so, for use as in: "
             "LD_PRELOAD=$(memshim path) "
             "python train.py");
        return 0;
    }
    if (count > 0) {
        text_say("path takes no arguments");
        return EXIT_USAGE;
    }
    return own_find("libmemshim.so", path) && puts(path) >= 0 ? 0 : 1;
}
