/* Finds a model on this machine, by its path or by its name on the Hugging Face Hub. Nothing here
 * uses the network. */
#ifndef MEMSHIM_TOOLS_MEMSHIM_PLAN_MODEL_HUB_H
#define MEMSHIM_TOOLS_MEMSHIM_PLAN_MODEL_HUB_H

#include "tools/memshim/plan/model/paths.h"

enum hub_result {
    HUB_FOUND,
    HUB_ABSENT, /* no error was printed, since the caller may have other places to look */
    HUB_FAILED, /* an error has been printed */
};

/* `name` is a file, a folder, or OWNER/NAME[/SUBFOLDER] in the cache. A repository's folder in the
 * cache stands for one of its snapshots: that of an @REVISION at the end of the name, or main's. */
enum hub_result hub_find(const char *name, struct path *found);
/* The cache that huggingface_hub would use in this environment. */
struct path hub_cache(void);
bool hub_is_name(const char *name);

#endif
