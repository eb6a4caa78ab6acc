/* Advice to compute the loss in chunks, so that the logits are never all in memory at once. */
#include "core/profile/advice/adviser.h"

/* The most bytes that a loss holds for each logit: the logit in 16 bits, and the log-probability,
 * its gradient and the logit's gradient in 32 bits each. */
enum { MOST_BYTES_A_LOGIT = 14 };
/* A chunked loss holds a chunk of logits and the gradient of its input, some of it in 32 bits. That
 * comes to about this many times the head's input. */
enum { CHUNKED_INPUTS = 4 };

const struct remedy remedy_chunked_loss = {
    .id = "chunked_loss",
    .title = "Compute the loss in chunks",
    .changes = {
        [TRAINER_NONE] =
            "If the loss is a cross-entropy, replace it and the last Linear with "
            "torch.nn.functional.linear_cross_entropy(hidden.flatten(0, -2), head.weight, "
            "targets.flatten(), options=torch.nn.LinearCrossEntropyOptions()). In a Hugging Face "
            "model, hidden is model.base_model(input_ids).last_hidden_state, the head is "
            "model.lm_head, and the targets are the next tokens. If your PyTorch lacks that "
            "function, use LigerFusedLinearCrossEntropyLoss from liger-kernel.",
        [TRAINER_HUGGING_FACE] =
            "Install liger-kernel, and set use_liger_kernel=True in TrainingArguments. For a model "
            "that Liger does not cover, call torch.nn.functional.linear_cross_entropy with "
            "options=torch.nn.LinearCrossEntropyOptions() in compute_loss."}};

/* A chunked loss computes the output head's gradient during the forward pass. The rest of the step
 * needs as much memory as it did before the change. */
static uint64_t need_when_chunked(const struct adviser *adviser) {
    const struct shapes *shapes = adviser->shapes;
    const struct matmul *head = &shapes->largest.matmul;
    bool trains_head = adviser->findings->roles.bytes[ROLE_GRADIENT] >= head->weight_bytes;
    uint64_t bytes = shapes->largest.other_bytes + CHUNKED_INPUTS * head->input_bytes +
                     (trains_head ? head->weight_bytes : 0);
    bytes = MAX(bytes, shapes->backward_bytes);
    bytes =
        MAX(bytes + adviser->findings->peak.bytes[ROLE_UNMANAGED], adviser_need_in_update(adviser));
    return MAX(bytes, saturating_sub(adviser->findings->need_bytes,
                                     MOST_BYTES_A_LOGIT * head->rows * head->columns));
}

void advise_on_loss(const struct adviser *adviser) {
    const struct matmul *head = &adviser->shapes->largest.matmul;
    uint64_t peak_bytes = adviser->findings->peak.buffer_bytes;
    if (adviser->shapes->loss_peak_bytes < peak_bytes - peak_bytes / WORTHWHILE_DIVISOR) {
        return;
    }
    struct advice *advice =
        adviser_add_remedy(adviser, &remedy_chunked_loss, need_when_chunked(adviser));
    if (advice != NULL) {
        EVIDENCE(
            advice,
            "The peak comes at the loss. The model's last matmul makes %s of logits, for %" PRIu64
            " rows and %" PRIu64
            " classes, and the loss and its backward pass make more tensors of that shape.",
            SIZE(head->output_bytes), head->rows, head->columns);
    }
}
