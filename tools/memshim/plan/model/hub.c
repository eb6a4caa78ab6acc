/* The cache has a folder models--OWNER--NAME for each repository. In it, refs/BRANCH holds the hash
 * of a commit, and snapshots/HASH holds that commit's files, as links into blobs/. */
#include "tools/memshim/plan/model/hub.h"
#include "core/text.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-/"

struct path hub_cache(void) {
    static const struct {
        const char *variable, *rest;
    } places[] = {{"HF_HUB_CACHE", ""},
                  {"HUGGINGFACE_HUB_CACHE", ""},
                  {"HF_HOME", "/hub"},
                  {"XDG_CACHE_HOME", "/huggingface/hub"}};
    const char *home = getenv("HOME") ?: "";
    for (size_t i = 0; i < COUNT(places); i++) {
        const char *value = getenv(places[i].variable) ?: "";
        bool is_in_home = name_starts_with(value, "~/");
        if (value[0] != '\0') {
            return path_format("%s%s%s", is_in_home ? home : "", value + is_in_home,
                               places[i].rest);
        }
    }
    return path_format("%s/.cache/huggingface/hub", home);
}

bool hub_is_name(const char *name) {
    size_t length = strcspn(name, "@");
    return length > 0 && strspn(name, NAME_CHARACTERS) == length && strchr("./", name[0]) == NULL &&
           !name_ends_with(name, ".json") && !name_ends_with(name, ".safetensors");
}

static bool is_repository(const char *folder) {
    return path_is_folder(path_within(folder, "snapshots").text) &&
           !path_exists(folder, "config.json");
}

/* A revision that is not a branch or a tag is taken as a commit's hash, or a prefix of a hash. A
 * download by hash does not write refs/main, so if there is neither a revision nor refs/main, the
 * repository's only snapshot is used. */
static enum hub_result find_snapshot(const char *repository, const char *revision,
                                     struct path *found) {
    char hash[NAME_MAX + 1];
    snprintf(hash, sizeof hash, "%s", revision ?: "");
    FILE *reference = fopen(path_format("%s/refs/%s", repository, revision ?: "main").text, "r");
    if (reference != NULL) {
        if (fgets(hash, sizeof hash, reference) != NULL) {
            hash[strcspn(hash, " \r\n")] = '\0';
        }
        fclose(reference);
    }
    struct path snapshots = path_within(repository, "snapshots");
    DIR *folder = opendir(snapshots.text);
    if (folder == NULL) {
        text_say("cannot read %s: %s", snapshots.text, strerror(errno));
        return HUB_FAILED;
    }
    int matches = 0;
    for (const struct dirent *entry = NULL; (entry = readdir(folder)) != NULL;) {
        if (entry->d_name[0] != '.' && name_starts_with(entry->d_name, hash)) {
            *found = path_within(snapshots.text, entry->d_name);
            matches++;
        }
    }
    closedir(folder);
    if (matches == 0) {
        text_say("%s has no snapshot of the revision %s; fetch it with `hf download`", repository,
                 revision ?: "main");
    } else if (matches > 1) {
        text_say("%s has %d snapshots that could be meant; add @ and a commit's hash to the name",
                 repository, matches);
    }
    return matches == 1 ? HUB_FOUND : HUB_FAILED;
}

/* The oldest repositories, such as gpt2, have names without an owner. */
static enum hub_result find_in_cache(char *name, const char *revision, struct path *found) {
    char *rest = name;
    const char *first = strsep(&rest, "/");
    const char *second = strsep(&rest, "/") ?: "";
    struct path repository = path_format("%s/models--%s%s%s", hub_cache().text, first,
                                         second[0] != '\0' ? "--" : "", second);
    enum hub_result result = is_repository(repository.text)
                                 ? find_snapshot(repository.text, revision, found)
                                 : HUB_ABSENT;
    if (result == HUB_FOUND && rest != NULL) {
        *found = path_within(found->text, rest);
    }
    return result;
}

enum hub_result hub_find(const char *name, struct path *found) {
    *found = path_format("%s", name);
    if (access(name, F_OK) == 0) {
        return is_repository(name) ? find_snapshot(name, NULL, found) : HUB_FOUND;
    }
    struct path plain = *found;
    char *revision = strrchr(plain.text, '@');
    if (revision != NULL) {
        *revision++ = '\0';
    }
    if (plain.text[0] != '\0' && is_repository(plain.text)) {
        return find_snapshot(plain.text, revision, found);
    }
    return hub_is_name(name) ? find_in_cache(plain.text, revision, found) : HUB_ABSENT;
}
