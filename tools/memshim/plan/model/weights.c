/* A folder may hold the same weights several times: in two precisions, under two sets of names, or
 * beside an index that a conversion left behind. The first of these that is whole is taken: the
 * files of an index, a series of numbered parts, and a single file. */
#include "tools/memshim/plan/model/weights.h"
#include "core/text.h"
#include "tools/memshim/json_file.h"
#include "tools/memshim/plan/model/paths.h"

#include <ctype.h>
#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define WEIGHTS ".safetensors"
#define PART_MARK "-of-"

/* A smaller file is a Git LFS pointer rather than a checkpoint. */
#define SMALLEST_PICKLE_BYTES KIB

/* A variant's name goes before the last ending, as in model.safetensors.index.fp16.json. */
static bool is_index(const char *name) {
    return name_holds_any(name, WEIGHTS ".index. .bin.index.") && name_ends_with(name, ".json");
}

bool weights_is_file(const char *path) {
    return name_ends_with(path, WEIGHTS) || is_index(basename(path));
}

/* Some indexes give their totals as strings. */
static double total(const json_t *index, const char *key) {
    const json_t *value = json_object_get(json_object_get(index, "metadata"), key);
    double found =
        json_is_string(value) ? strtod(json_string_value(value), NULL) : json_number_value(value);
    return found >= 1 && found < 0x1p60 ? found : 0;
}

static bool add_mapped_files(struct weights *weights, const char *folder, json_t *map) {
    json_t *files = json_object();
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(map, name, value) {
        json_object_set(files, json_string_value(value) ?: "?", value);
    }
    bool has_all = true;
    json_object_foreach(files, name, value) {
        has_all &= name_ends_with(name, WEIGHTS) && path_exists(folder, name);
    }
    struct tensors *tensors = &weights->tensors;
    bool is_read = true;
    json_object_foreach(has_all ? files : NULL, name, value) {
        is_read = is_read && safetensors_add(tensors, path_within(folder, name).text);
    }
    safetensors_sort(tensors);
    json_object_foreach(has_all ? map : NULL, name, value) {
        size_t place = safetensors_seek(tensors, name);
        weights->totals.absent_tensors +=
            place == tensors->count || strcmp(tensors->all[place].name, name) != 0;
    }
    json_decref(files);
    return is_read;
}

static bool add_index(struct weights *weights, const char *folder, const char *path) {
    json_t *index = json_file_read(path, "safetensors index", LARGEST_HEADER_BYTES);
    json_t *map = json_object_get(index, "weight_map");
    weights->totals.parameters = total(index, "total_parameters");
    weights->totals.bytes = total(index, "total_size");
    bool is_valid = json_is_object(map) || json_is_object(json_object_get(index, "metadata"));
    if (index != NULL && !is_valid) {
        text_say("%s is not a safetensors index: it has no weight_map", path);
    }
    bool is_read = is_valid && add_mapped_files(weights, folder, map);
    json_decref(index);
    return is_read;
}

static int is_candidate(const struct dirent *entry) {
    const char *name = entry->d_name;
    return (weights_is_file(name) || name_ends_with(name, ".bin")) && name[0] != '.' &&
           !name_starts_with(name, "adapter_");
}

/* The name without the part's number, which the parts of one series have in common. */
static struct path series_of(const char *name) {
    const char *mark = strstr(name, PART_MARK) ?: name;
    const char *number = mark;
    while (number > name && isdigit((unsigned char)number[-1])) {
        number--;
    }
    return path_format("%.*s%s", (int)(number - name), name, mark);
}

/* The libraries write these names. A file of another name may be only a piece of the model. */
static bool has_usual_name(const char *name) {
    static const char *const stems[] = {"model", "diffusion_pytorch_model", "pytorch_model",
                                        "consolidated"};
    for (size_t i = 0; i < COUNT(stems); i++) {
        const char *rest = name_starts_with(name, stems[i]) ? name + strlen(stems[i]) : "";
        if (rest[0] == '.' || (rest[0] == '-' && strstr(rest, PART_MARK) != NULL)) {
            return true;
        }
    }
    return false;
}

struct listing {
    const char *folder;
    struct dirent **entries;
    int count;
};

static bool is_in_series(const struct listing *listing, int place, const char *series) {
    const char *name = listing->entries[place]->d_name;
    return strcmp(series_of(name).text, series) == 0 && path_exists(listing->folder, name);
}

static bool is_whole(const struct listing *listing, const char *name) {
    const char *mark = strstr(name, PART_MARK);
    struct path series = series_of(name);
    long parts = 0;
    for (int i = 0; i < listing->count; i++) {
        parts += is_in_series(listing, i, series.text);
    }
    return parts >= MAX(mark != NULL ? strtol(mark + strlen(PART_MARK), NULL, 10) : 1, 1);
}

/* Returns the name of one file in the best complete series, or "" if there is none. Ties go to the
 * name that sorts last, which prefers model.safetensors to model.fp16.safetensors. */
static const char *choose_series(const struct listing *listing, bool has_index) {
    bool has_parts = false;
    for (int i = 0; i < listing->count; i++) {
        const char *name = listing->entries[i]->d_name;
        has_parts |= strstr(name, PART_MARK) != NULL && name_ends_with(name, WEIGHTS);
    }
    const char *best = "";
    int best_rank = -1;
    for (int i = listing->count - 1; i >= 0; i--) {
        const char *name = listing->entries[i]->d_name;
        bool is_part = strstr(name, PART_MARK) != NULL;
        int rank = 2 * has_usual_name(name) + is_part;
        bool is_eligible = has_usual_name(name) || (!has_index && is_part == has_parts);
        if (name_ends_with(name, WEIGHTS) && is_eligible && rank > best_rank &&
            is_whole(listing, name)) {
            best = name;
            best_rank = rank;
        }
    }
    return best;
}

static bool add_series(struct weights *weights, const struct listing *listing, const char *name) {
    struct path series = series_of(name);
    bool is_read = true;
    for (int i = 0; is_read && i < listing->count; i++) {
        struct path path = path_within(listing->folder, listing->entries[i]->d_name);
        is_read =
            !is_in_series(listing, i, series.text) || safetensors_add(&weights->tensors, path.text);
    }
    return is_read;
}

/* A pickled checkpoint has no header to read, so only its file size is recorded. */
static void measure_pickle(struct totals *totals, const struct listing *listing) {
    for (int i = 0; i < listing->count; i++) {
        const char *name = listing->entries[i]->d_name;
        struct stat status;
        if (name_ends_with(name, ".bin") && has_usual_name(name) &&
            strstr(name, PART_MARK) == NULL &&
            stat(path_within(listing->folder, name).text, &status) == 0 &&
            (uint64_t)status.st_size >= SMALLEST_PICKLE_BYTES) {
            *totals = (struct totals){.bytes = (double)status.st_size, .is_file_size = true};
        }
    }
}

static bool add_listed(struct weights *weights, const struct listing *listing) {
    const char *index = "";
    for (int i = 0; i < listing->count; i++) {
        const char *name = listing->entries[i]->d_name;
        if (is_index(name) && (index[0] == '\0' || strstr(name, WEIGHTS) != NULL) &&
            path_exists(listing->folder, name)) {
            index = name;
        }
    }
    if (index[0] != '\0' &&
        !add_index(weights, listing->folder, path_within(listing->folder, index).text)) {
        return false;
    }
    if (weights->tensors.count > 0) {
        return true;
    }
    const char *series = choose_series(listing, strstr(index, WEIGHTS) != NULL);
    if (series[0] != '\0') {
        weights->totals = (struct totals){0};
        return add_series(weights, listing, series);
    }
    if (index[0] == '\0') {
        measure_pickle(&weights->totals, listing);
    }
    return true;
}

static bool add_folder(struct weights *weights, const char *folder) {
    struct listing listing = {.folder = folder};
    listing.count = scandir(folder, &listing.entries, is_candidate, alphasort);
    bool is_read = add_listed(weights, &listing);
    for (int i = 0; i < listing.count; i++) {
        free(listing.entries[i]);
    }
    free((void *)listing.entries);
    return is_read;
}

bool weights_read(struct weights *weights, const char *folder, const char *file) {
    *weights = (struct weights){0};
    bool is_read = file == NULL || strstr(basename(file), PART_MARK) != NULL
                       ? add_folder(weights, folder)
                   : is_index(basename(file)) ? add_index(weights, folder, file)
                                              : safetensors_add(&weights->tensors, file);
    safetensors_sort(&weights->tensors);
    return is_read;
}
