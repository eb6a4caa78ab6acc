/* Advice for a diffusers pipeline, whose models take turns. */
#include "core/profile/advice/adviser.h"

#include <string.h>

/* A tile is a quarter of the image's height and of its width. */
enum { TILES = 16 };

bool adviser_allocates_in(const struct adviser *adviser, const char *folder) {
    const struct sites *sites = &adviser->run->profile->sites;
    for (size_t i = 0; i < SPECIAL_SITES + sites->ordinary_count; i++) {
        if (strstr(sites->all[i].place.line.file, folder) != NULL) {
            return true;
        }
    }
    return false;
}

/* A pipeline calls vae.decode, so the outermost module that is called is the VAE's decoder. */
static bool is_decoder(const char *name) {
    return strstr(name, "Decoder") != NULL ||
           strncmp(name, "Autoencoder", strlen("Autoencoder")) == 0;
}

void advise_on_tiling(const struct adviser *adviser) {
    const struct census *census = &adviser->run->profile->roles.census;
    const struct findings *findings = adviser->findings;
    uint64_t decoder_bytes = 0;
    uint64_t other_bytes = 0;
    bool knows_others = true; /* a quantised model may use neither cuBLAS nor cuDNN */
    for (size_t i = 0; i < CENSUS_MODELS; i++) {
        uint64_t *most = is_decoder(census->models[i].name) ? &decoder_bytes : &other_bytes;
        *most = MAX(*most, adviser->shapes->working_bytes[i]);
        knows_others &=
            !census->models[i].has_run || adviser->shapes->working_bytes[i] > 0 ||
            census->models[i].parameter_bytes < findings->need_bytes / WORTHWHILE_DIVISOR;
    }
    if (findings->roles.kind != JOB_INFERENCE ||
        decoder_bytes <= MAX(other_bytes, findings->roles.bytes[ROLE_ACTIVATION] / 2) ||
        !adviser_allocates_in(adviser, "/diffusers/models/autoencoders/")) {
        return;
    }
    uint64_t peak_bytes = findings->roles.bytes[ROLE_ACTIVATION];
    uint64_t saved_bytes = saturating_sub(peak_bytes, MAX(other_bytes, peak_bytes / TILES));
    struct advice *advice = adviser_add_saving(adviser, "tiling", "Decode the image in tiles",
                                               saturating_sub(findings->need_bytes, saved_bytes));
    if (advice != NULL) {
        advice->alters_results = true;
        EVIDENCE(advice,
                 "The peak comes in the VAE's decoder, with %s of activations. Tiles are blended, "
                 "so the image changes a little.",
                 SIZE(peak_bytes));
        CHANGE(
            advice,
            "Call vae.enable_tiling(), with tiles a quarter of the image's side, since the "
            "default tile may be the whole image. In AutoencoderKL, set vae.tile_sample_min_size "
            "to a quarter of the image's side, and vae.tile_latent_min_size to a quarter of the "
            "latents'.");
    }
    if (advice != NULL && !knows_others) {
        advice->saved_bytes = advice->saved_traffic_bytes = 0;
        advice->saved_ns = 0;
    }
}
