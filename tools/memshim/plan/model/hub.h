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

/* Resolves `name` to a path in `found`. `name` is a file, a folder, or OWNER/NAME[/SUBFOLDER] in
 * the cache. A repository in the cache resolves to one of its snapshots: the revision that a
 * trailing @REVISION names, or else main. */
enum hub_result hub_find(const char *name, struct path *found);
/* Returns the cache folder that huggingface_hub would use in this environment. */
struct path hub_cache(void);
/* Returns whether `name` has the form of a model's name on the Hub. */
bool hub_is_name(const char *name);

#endif
