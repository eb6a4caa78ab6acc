#include "core/profile/allocations/census.h"

#include <string.h>

void census_list_layers(const struct census *census, struct layer_list *list) {
    list->count = census->layer_count;
    list->later_activation_bytes = 0;
    list->largest_bytes = census->largest_bytes;
    for (size_t i = 0; i < list->count; i++) {
        list->largest_bytes = MAX(list->largest_bytes, census->layer_bytes[i]);
        list->layers[i] = (struct layer){
            .parameter_bytes = census->layer_bytes[i] + (i == 0 ? census->bytes_before_layers : 0) +
                               (i + 1 == list->count ? census->bytes_after_layers : 0)};
    }
}

void census_restart(struct census *census) {
    for (size_t i = 0; i < census->group_count; i++) {
        struct module_group *group = &census->groups[i];
        group->parameter_bytes = group->gradient_bytes = group->optimizer_bytes = 0;
    }
    memset(&census->has_modules, 0, sizeof *census - offsetof(struct census, has_modules));
}
