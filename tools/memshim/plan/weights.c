/* Counts a model's parameters in its safetensors files, and reads the config beside them. */
#include "core/text.h"
#include "tools/memshim/json_file.h"
#include "tools/memshim/plan/job.h"

#include <dirent.h>
#include <endian.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define WEIGHTS ".safetensors"
#define INDEX WEIGHTS ".index.json"
#define LARGEST_HEADER_BYTES (100 * MIB) /* as the format has it */

struct count {
    double parameters;
    bool is_packed; /* several to an element, as quantised weights are */
};

struct path {
    char text[PATH_MAX + NAME_MAX + 2];
};

static struct path within(const char *folder, const char *name) {
    struct path path;
    snprintf(path.text, sizeof path.text, "%.*s/%.*s", PATH_MAX, folder, NAME_MAX, name);
    return path;
}

static bool ends_with(const char *text, const char *end) {
    return strlen(text) >= strlen(end) && strcmp(text + strlen(text) - strlen(end), end) == 0;
}

static json_t *read_header(const char *path) {
    FILE *file = fopen(path, "rb");
    uint64_t length = 0;
    if (file == NULL) {
        text_say("cannot read %s: %s", path, strerror(errno));
        return NULL;
    }
    bool has_length = fread(&length, sizeof length, 1, file) == 1;
    length = le64toh(length);
    char *text = has_length && length <= LARGEST_HEADER_BYTES ? malloc(length + 1) : NULL;
    json_t *header = text != NULL && fread(text, 1, length, file) == length
                         ? json_loadb(text, length, JSON_DECODE_INT_AS_REAL, NULL)
                         : NULL;
    free(text);
    fclose(file);
    if (!json_is_object(header)) {
        text_say("%s has no whole safetensors header. If it is a stub from git, fetch it with `git "
                 "lfs pull`, or give the config.json instead",
                 path);
        json_decref(header);
        return NULL;
    }
    return header;
}

/* Old checkpoints also hold attention masks and positions, which are not parameters. */
static bool add_file(struct count *count, const char *path) {
    json_t *header = read_header(path);
    const char *name = NULL;
    const json_t *tensor = NULL;
    json_object_foreach(header, name, tensor) {
        const json_t *shape = json_object_get(tensor, "shape");
        const char *type = json_string_value(json_object_get(tensor, "dtype")) ?: "";
        bool is_mask = json_array_size(shape) == 4 && ends_with(name, ".bias");
        double elements = json_is_array(shape) && !is_mask && strcmp(type, "I64") != 0;
        for (size_t i = 0; i < json_array_size(shape); i++) {
            elements *= MAX(json_number_value(json_array_get(shape, i)), 0);
        }
        count->is_packed |= elements > MIB && (strcmp(type, "U8") == 0 || strcmp(type, "I32") == 0);
        count->parameters += elements;
    }
    json_decref(header);
    return header != NULL;
}

/* Where its files are not all there, as before a download, the index's own total serves. */
static bool add_index(struct count *count, const char *folder, const char *path) {
    json_t *index = json_file_read(path, "safetensors index", LARGEST_HEADER_BYTES);
    json_t *files = json_object();
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(json_object_get(index, "weight_map"), name, value) {
        json_object_set(files, json_string_value(value) ?: "?", value);
    }
    bool has_all = json_object_size(files) > 0;
    json_object_foreach(files, name, value) {
        has_all &= access(within(folder, name).text, F_OK) == 0;
    }
    bool is_read = index != NULL;
    json_object_foreach(has_all ? files : NULL, name, value) {
        is_read = is_read && add_file(count, within(folder, name).text);
    }
    if (!has_all) {
        count->parameters = json_number_value(
            json_object_get(json_object_get(index, "metadata"), "total_parameters"));
    }
    json_decref(files);
    json_decref(index);
    return is_read;
}

static int holds_weights(const struct dirent *entry) {
    return (ends_with(entry->d_name, WEIGHTS) || ends_with(entry->d_name, INDEX)) &&
           entry->d_name[0] != '.' && strncmp(entry->d_name, "adapter_", strlen("adapter_")) != 0;
}

/* A folder may hold the same weights twice, as in two precisions. So it takes one index, or else
 * all the numbered parts, or else one file, the last by name: model.safetensors. */
static bool add_folder(struct count *count, const char *folder) {
    struct dirent **entries = NULL;
    int found = scandir(folder, &entries, holds_weights, alphasort);
    const char *index = NULL;
    bool has_parts = false;
    for (int i = 0; i < found; i++) {
        index = ends_with(entries[i]->d_name, INDEX) ? entries[i]->d_name : index;
        has_parts |= strstr(entries[i]->d_name, "-of-") != NULL;
    }
    bool is_read = index == NULL || add_index(count, folder, within(folder, index).text);
    int parts = 0;
    long expected = 0;
    for (int i = 0; index == NULL && is_read && i < found; i++) {
        const char *total = strstr(entries[i]->d_name, "-of-");
        if (has_parts ? total != NULL : i + 1 == found) {
            is_read = add_file(count, within(folder, entries[i]->d_name).text);
            expected = total != NULL ? strtol(total + strlen("-of-"), NULL, 10) : 1;
            parts++;
        }
    }
    count->parameters = parts == expected ? count->parameters : 0;
    for (int i = 0; i < found; i++) {
        free(entries[i]);
    }
    free((void *)entries);
    return is_read;
}

bool job_read_model(struct job *job, const char *path) {
    struct stat status;
    bool is_folder = stat(path, &status) == 0 && S_ISDIR(status.st_mode);
    if (!is_folder && !ends_with(path, WEIGHTS) && !ends_with(path, INDEX)) {
        return job_read_config(job, path, true);
    }
    const char *slash = strrchr(path, '/');
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%.*s",
             is_folder       ? (int)strlen(path)
             : slash != NULL ? (int)(slash - path)
                             : 1,
             is_folder || slash != NULL ? path : ".");
    struct count count = {0};
    if (!(is_folder || strstr(basename(path), "-of-") != NULL ? add_folder(&count, folder)
          : ends_with(path, INDEX)                            ? add_index(&count, folder, path)
                                                              : add_file(&count, path))) {
        return false;
    }
    struct path config = within(folder, "config.json");
    bool has_config = access(config.text, F_OK) == 0;
    bool has_count = count.parameters >= 1 && (!count.is_packed || !has_config);
    if (!has_count && !has_config) {
        text_say("%s has neither a config.json nor a whole set of safetensors files", folder);
        return false;
    }
    bool is_given = job->parameters != 0;
    if (has_config && !job_read_config(job, config.text, !has_count)) {
        return false;
    }
    if (has_count && !is_given) {
        job->parameters = (uint64_t)MIN(count.parameters, 2.0 * MOST_PARAMETERS);
        job->layer_parameters = MIN(job->layer_parameters, job->parameters / MAX(job->layers, 1));
        job->is_counted = !count.is_packed;
        snprintf(job->guess, sizeof job->guess, "%s",
                 count.is_packed ? "the weights are quantised, with several to an element" : "");
    }
    return true;
}
