/* The entry points of cuDNN's backend (graph) API. When a descriptor is finalized, the stand-in
 * adds the attributes that the real library would compute, such as a plan's workspace size. */
#include "engines.h"

#include <sys/param.h>

enum { FIRST_VERSION_WITH_CONFIG_SIZES = 90200 };

EXPORTED size_t cudnnGetVersion(void);
EXPORTED int cudnnBackendFinalize(struct descriptor *descriptor);

static int set_integer(struct descriptor *descriptor, int name, int64_t value) {
    return descriptor_set(descriptor, name, CUDNN_TYPE_INT64, 1, &value);
}

static int set_part(struct descriptor *descriptor, int name, struct descriptor *part) {
    return descriptor_set(descriptor, name, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &part);
}

/* Fills `graph` from the engine's operation graph. Returns the engine's index, or -1 if the graph
 * has no such engine. */
static int64_t read_engine(struct graph *graph, const struct descriptor *engine) {
    graph_read(graph, descriptor_part(engine, CUDNN_ATTR_ENGINE_OPERATION_GRAPH));
    int64_t index = descriptor_integer(engine, CUDNN_ATTR_ENGINE_GLOBAL_INDEX);
    return index >= 0 && index < engines_count(graph) ? index : -1;
}

static int finish_tensor(const struct descriptor *descriptor) {
    struct dnn_tensor tensor = descriptor_tensor(descriptor);
    DNN_REQUIRE(tensor.rank > 0);
    for (int i = 0; i < tensor.rank; i++) {
        DNN_REQUIRE(tensor.sizes[i] > 0 && tensor.strides[i] >= 0);
    }
    return CUDNN_STATUS_SUCCESS;
}

static int finish_graph(struct descriptor *descriptor) {
    struct graph graph;
    graph_read(&graph, descriptor);
    DNN_REQUIRE(graph.operations > 0);
    return set_integer(descriptor, CUDNN_ATTR_OPERATIONGRAPH_ENGINE_GLOBAL_COUNT,
                       engines_count(&graph));
}

static int finish_engine(struct descriptor *engine) {
    struct graph graph;
    int64_t index = read_engine(&graph, engine);
    if (index < 0) {
        return CUDNN_STATUS_NOT_SUPPORTED;
    }
    return descriptor_set(engine, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE,
                          engine_needs_tensor_cores(&graph, index),
                          &(int){CUDNN_NUMERICAL_NOTE_TENSOR_CORE});
}

static int finish_config(struct descriptor *config) {
    struct graph graph;
    int64_t index = read_engine(&graph, descriptor_part(config, CUDNN_ATTR_ENGINECFG_ENGINE));
    DNN_REQUIRE(index >= 0);
    DNN_TRY(descriptor_set(config, CUDNN_ATTR_ENGINECFG_SHARED_MEMORY_USED, CUDNN_TYPE_INT32, 1,
                           &(int32_t){0}));
    return set_integer(config, CUDNN_ATTR_ENGINECFG_WORKSPACE_SIZE,
                       (int64_t)engine_workspace_bytes(&graph, index));
}

static int finish_plan(struct descriptor *plan) {
    const struct descriptor *config =
        descriptor_part(plan, CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG);
    DNN_REQUIRE(config != NULL);
    return set_integer(plan, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE,
                       descriptor_integer(config, CUDNN_ATTR_ENGINECFG_WORKSPACE_SIZE));
}

static int configure(struct descriptor *config, struct descriptor *engine, struct descriptor *graph,
                     int64_t index) {
    if (config == NULL || engine == NULL) {
        return CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED;
    }
    DNN_TRY(set_part(engine, CUDNN_ATTR_ENGINE_OPERATION_GRAPH, graph));
    DNN_TRY(set_integer(engine, CUDNN_ATTR_ENGINE_GLOBAL_INDEX, index));
    DNN_TRY(cudnnBackendFinalize(engine));
    DNN_TRY(set_part(config, CUDNN_ATTR_ENGINECFG_ENGINE, engine));
    return cudnnBackendFinalize(config);
}

/* The heuristics list every engine, fastest first. The fallback mode lists only the last engine. */
static int finish_heuristics(struct descriptor *heuristics) {
    struct descriptor *graph = descriptor_part(heuristics, CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH);
    DNN_REQUIRE(graph != NULL && graph->type == CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
    int64_t engines = descriptor_integer(graph, CUDNN_ATTR_OPERATIONGRAPH_ENGINE_GLOBAL_COUNT);
    bool is_fallback =
        descriptor_integer(heuristics, CUDNN_ATTR_ENGINEHEUR_MODE) == CUDNN_HEUR_MODE_FALLBACK;
    int64_t count = MIN(engines, is_fallback ? 1 : MOST_ENGINES);
    struct descriptor *configs[MOST_ENGINES] = {0};
    int status = CUDNN_STATUS_SUCCESS;
    for (int64_t i = 0; i < count && status == CUDNN_STATUS_SUCCESS; i++) {
        struct descriptor *engine = descriptor_create(CUDNN_BACKEND_ENGINE_DESCRIPTOR);
        configs[i] = descriptor_create(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
        status = configure(configs[i], engine, graph, engines - count + i);
        descriptor_release(engine);
    }
    if (status == CUDNN_STATUS_SUCCESS) {
        status = descriptor_set(heuristics, CUDNN_ATTR_ENGINEHEUR_RESULTS,
                                CUDNN_TYPE_BACKEND_DESCRIPTOR, count, configs);
    }
    for (int64_t i = 0; i < count; i++) {
        descriptor_release(configs[i]);
    }
    return status;
}

static int finish_pack(const struct descriptor *pack) {
    const struct attribute *ids = descriptor_find(pack, CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS);
    const struct attribute *pointers = descriptor_find(pack, CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS);
    DNN_REQUIRE(ids != NULL && ids->type == CUDNN_TYPE_INT64 && pointers != NULL &&
                pointers->type == CUDNN_TYPE_VOID_PTR && ids->count == pointers->count);
    return CUDNN_STATUS_SUCCESS;
}

static int finish(struct descriptor *descriptor) {
    switch (descriptor->type) {
    case CUDNN_BACKEND_TENSOR_DESCRIPTOR:
        return finish_tensor(descriptor);
    case CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR:
        return finish_graph(descriptor);
    case CUDNN_BACKEND_ENGINE_DESCRIPTOR:
        return finish_engine(descriptor);
    case CUDNN_BACKEND_ENGINECFG_DESCRIPTOR:
        return finish_config(descriptor);
    case CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR:
        return finish_heuristics(descriptor);
    case CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR:
        return finish_plan(descriptor);
    case CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR:
        return finish_pack(descriptor);
    default:
        return CUDNN_STATUS_SUCCESS;
    }
}

EXPORTED int cudnnBackendCreateDescriptor(int type, struct descriptor **descriptor) {
    DNN_REQUIRE(descriptor != NULL);
    *descriptor = descriptor_create(type);
    return *descriptor != NULL ? CUDNN_STATUS_SUCCESS
                               : CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED;
}

EXPORTED int cudnnBackendDestroyDescriptor(struct descriptor *descriptor) {
    descriptor_release(descriptor);
    return CUDNN_STATUS_SUCCESS;
}

EXPORTED int cudnnBackendFinalize(struct descriptor *descriptor) {
    DNN_REQUIRE(descriptor != NULL);
    if (!descriptor->is_final) {
        DNN_TRY(finish(descriptor));
        descriptor->is_final = true;
    }
    return CUDNN_STATUS_SUCCESS;
}

EXPORTED int cudnnBackendSetAttribute(struct descriptor *descriptor, int name, int type,
                                      int64_t count, const void *elements) {
    DNN_REQUIRE(descriptor != NULL && !descriptor->is_final);
    return descriptor_set(descriptor, name, type, count, elements);
}

/* An attribute that was never set, such as an engine's knobs, reads as an empty list. A variant
 * pack's ids and pointers cannot be read back, as in NVIDIA's cuDNN 9. A plan's JSON cannot be read
 * either, because the stand-in cannot serialize a plan. */
EXPORTED int cudnnBackendGetAttribute(const struct descriptor *descriptor, int name, int type,
                                      int64_t most, int64_t *count, void *elements) {
    DNN_REQUIRE(descriptor != NULL && descriptor->is_final && most >= 0);
    if (name == CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS ||
        name == CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS ||
        name == CUDNN_ATTR_EXECUTION_PLAN_JSON_REPRESENTATION) {
        return CUDNN_STATUS_NOT_SUPPORTED;
    }
    DNN_REQUIRE(name != CUDNN_ATTR_ENGINECFG_WORKSPACE_SIZE ||
                cudnnGetVersion() >= FIRST_VERSION_WITH_CONFIG_SIZES);
    const struct attribute *attribute = descriptor_find(descriptor, name);
    DNN_REQUIRE(attribute == NULL || attribute->type == type);
    int64_t found = attribute != NULL ? attribute->count : 0;
    if (attribute != NULL && most > 0 && elements != NULL) {
        found = MIN(found, most);
        DNN_TRY(descriptor_get(attribute, found, elements));
    }
    if (count != NULL) {
        *count = found;
    }
    return CUDNN_STATUS_SUCCESS;
}

static char *address_in(const struct descriptor *pack, int64_t id) {
    const struct attribute *ids = descriptor_find(pack, CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS);
    const struct attribute *pointers = descriptor_find(pack, CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS);
    for (int64_t i = 0; i < ids->count; i++) {
        if (((const int64_t *)ids->elements)[i] == id) {
            return ((char *const *)pointers->elements)[i];
        }
    }
    return NULL;
}

static bool is_final(const struct descriptor *descriptor, int type) {
    return descriptor != NULL && descriptor->type == type && descriptor->is_final;
}

EXPORTED int cudnnBackendExecute(const struct dnn_handle *handle, const struct descriptor *plan,
                                 const struct descriptor *pack) {
    DNN_REQUIRE(handle != NULL && is_final(plan, CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR) &&
                is_final(pack, CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR));
    const struct descriptor *config =
        descriptor_part(plan, CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG);
    struct graph graph;
    int64_t index = read_engine(&graph, descriptor_part(config, CUDNN_ATTR_ENGINECFG_ENGINE));
    char *workspace = (char *)descriptor_integer(pack, CUDNN_ATTR_VARIANT_PACK_WORKSPACE);
    DNN_REQUIRE(index >= 0 && (workspace != NULL || engine_workspace_bytes(&graph, index) == 0));
    char *addresses[SIMGPU_DNN_OPERANDS];
    for (size_t i = 0; i < graph.count; i++) {
        addresses[i] = address_in(pack, graph.operands[i].id);
        DNN_REQUIRE(addresses[i] != NULL);
    }
    return engine_run(handle, &graph, index, addresses, workspace);
}
