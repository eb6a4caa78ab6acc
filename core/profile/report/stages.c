#include "core/profile/report/stages.h"

void stages_write(struct json *json, const struct zero_stage stages[ZERO_STAGES],
                  struct stages_known known) {
    json_open(json, "stages", '[');
    for (int i = 0; i < ZERO_STAGES; i++) {
        const struct zero_stage *stage = &stages[i];
        json_open(json, NULL, '{');
        json_number_if(json, "bytes_per_device", stage->bytes_per_device, i >= known.first_stage);
        json_number_if(json, "optimizer_memory_saved", stage->optimizer_saved, known.savings);
        json_number_if(json, "gradient_memory_saved", stage->gradient_saved, known.savings);
        json_number_if(json, "parameter_memory_saved", stage->parameter_saved, known.savings);
        json_number_if(json, "total_memory_saved",
                       stage->optimizer_saved + stage->gradient_saved + stage->parameter_saved,
                       known.savings);
        json_number_if(json, "communication_overhead", stage->buffer_bytes,
                       known.savings && (i < 3 || known.gathered_layer));
        json_number_if(json, "traffic_bytes", stage->traffic_bytes, i >= known.first_stage);
        json_close(json, '}');
    }
    json_close(json, ']');
}
