/* The simulated machine's cards: their UUIDs, and which cards CUDA_VISIBLE_DEVICES shows to the
 * process. */
#include "sim.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

/* The UUID encodes the settings that change a card's behaviour. Results that are cached by UUID,
 * such as those of memshim's probe, are then not reused under different settings. */
CUuuid cards_uuid(int card) {
    const struct config *config = &sim.config;
    uint64_t conduct = 0;
    for (int node = 0; node < config->node_count; node++) {
        conduct = conduct * 5 + config->nodes[node].conduct + 1;
    }
    uint32_t figures = (config->digests == DIGESTS_ALL_ANSWERED) + 2U * config->remap_drains;
    for (size_t at = offsetof(struct simgpu_profile, tflops); at < sizeof *config->profile; at++) {
        figures = figures * 257 + ((const unsigned char *)config->profile)[at];
    }
    return (CUuuid){{(char)card, (char)config->profile->major, (char)config->profile->minor,
                     (char)config->host_frames, (char)config->tma_reaches_host,
                     (char)config->optional_flags, (char)conduct, (char)(conduct >> 8),
                     (char)(conduct >> 16), (char)figures, (char)(figures >> 8),
                     (char)(figures >> 16), (char)(figures >> 24), 's', 'i', 'm'}};
}

static void spell_uuid(int card, char text[SIMGPU_UUID_BYTES]) {
    CUuuid uuid = cards_uuid(card);
    text += sprintf(text, "GPU");
    for (int i = 0; i < 16; i++) {
        bool starts_group = i == 0 || (i >= 4 && i <= 10 && i % 2 == 0);
        text += sprintf(text, starts_group ? "-%02x" : "%02x", (unsigned char)uuid.bytes[i]);
    }
}

/* Returns the card that an entry of CUDA_VISIBLE_DEVICES names, by number or by a prefix of its
 * UUID. Returns -1 unless the entry names exactly one card. */
static int card_named(const char *name, size_t length) {
    if (isdigit((unsigned char)*name)) {
        long card = strtol(name, NULL, 10);
        return card < sim.config.cards ? (int)card : -1;
    }
    int found = -1;
    int matches = 0;
    for (int card = 0; card < sim.config.cards && length > strlen("GPU-"); card++) {
        char uuid[SIMGPU_UUID_BYTES];
        spell_uuid(card, uuid);
        if (strncmp(name, uuid, length) == 0) {
            found = card;
            matches++;
        }
    }
    return matches == 1 ? found : -1;
}

/* The list ends at its first invalid entry. A list that names a card twice makes no card
 * visible. */
void cards_choose_visible(void) {
    const char *list = getenv("CUDA_VISIBLE_DEVICES") ?: "0,1,2,3,4,5,6,7";
    uint32_t chosen = 0;
    sim.devices = 0;
    for (size_t length = 0; *list != '\0'; list += length + (list[length] == ',')) {
        list += strspn(list, " ");
        length = strcspn(list, ",");
        int card = card_named(list, length);
        if (card < 0 || chosen >> card & 1) {
            sim.devices = card < 0 ? sim.devices : 0;
            return;
        }
        chosen |= 1U << card;
        sim.cards[sim.devices++] = card;
    }
}

bool simgpu_describe_card(int card, struct simgpu_card *description) {
    call_lock();
    bool exists = card >= 0 && card < sim.config.cards;
    if (exists) {
        *description = (struct simgpu_card){.name = sim.config.profile->card,
                                            .total_bytes = sim.config.memory_bytes,
                                            .used_bytes = sim.used_bytes[card]};
        spell_uuid(card, description->uuid);
    }
    call_unlock();
    return exists;
}
