/* memshim path: where the library is. */
#include "core/text.h"
#include "tools/memshim/commands.h"
#include "tools/memshim/own_files.h"

#include <stdio.h>

int command_path(int count, char **arguments) {
    char path[PATH_MAX];
    if (count == 1 && is_help(arguments[0])) {
        puts("usage: memshim path\n\nPrints the library's path, as for: LD_PRELOAD=$(memshim path) "
             "python train.py");
        return 0;
    }
    if (count > 0) {
        text_say("path takes no arguments");
        return EXIT_USAGE;
    }
    return own_find("libmemshim.so", path) && puts(path) >= 0 ? 0 : 1;
}
