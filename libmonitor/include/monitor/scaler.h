/* Dynamic loss scaling and the skipping of spikes: plain data and functions, for the host and the device
 * alike. */
#ifndef MONITOR_SCALER_H
#define MONITOR_SCALER_H

#include <float.h>
#include <stdint.h>

#ifdef __CUDACC__
#define MONITOR_INLINE static inline __host__ __device__
#else
#define MONITOR_INLINE static inline
#endif

#define MONITOR_SPIKE_WARM_UP 20 /* norms to see before any is called a spike */
#define MONITOR_SPIKE_WINDOW 50  /* a new norm's weight in `usual_norm` is never less than one in this */

typedef enum monitor_policy {
  MONITOR_POLICY_TORCH = 0,     /* the scales of torch.amp.GradScaler, bit for bit */
  MONITOR_POLICY_MEGATRON = 1,  /* of Megatron-LM's DynamicGradScaler */
  MONITOR_POLICY_DEEPSPEED = 2, /* of DeepSpeed's DynamicLossScaler */
  MONITOR_POLICY_CONSTANT = 3
} monitor_policy;

/* The trainer owns it, keeps it where its gradients are, and may copy it into a checkpoint. */
typedef struct monitor_scaler {
  float scale; /* multiply the loss by this */
  int32_t policy;
  double growth_factor;
  double backoff_factor;
  int32_t growth_interval; /* clean steps in a row before the scale grows */
  int32_t clean_steps;

  /* For megatron and deepspeed. */
  float min_scale;
  int32_t hysteresis; /* the scale backs off at this overflow since the last growth, and at later ones */
  int32_t consecutive_hysteresis; /* deepspeed: any clean step restarts that count */
  int32_t tolerated_overflows;
  int32_t gave_up; /* deepspeed: set for good by an overflow at min_scale. The trainer should stop */

  /* For every policy. */
  int32_t norms_seen;
  double spike_factor; /* skip a step whose norm is above this many times `usual_norm`; 0 for never */
  double usual_norm;
} monitor_scaler;

/* A new scaler with the defaults of the library that the policy comes from. A constant scale is 1. */
MONITOR_INLINE monitor_scaler monitor_scaler_for(int32_t policy) {
  monitor_scaler scaler = {65536.0F, policy, 2.0, 0.5, 2000, 0, 0.0F, 1, 0, 0, 0, 0, 0.0, 0.0};
  if (policy == MONITOR_POLICY_MEGATRON || policy == MONITOR_POLICY_DEEPSPEED) {
    scaler.growth_interval = 1000;
    scaler.min_scale = 1.0F;
    scaler.hysteresis = 2;
  }
  if (policy == MONITOR_POLICY_MEGATRON) scaler.scale = 4294967296.0F;
  if (policy == MONITOR_POLICY_CONSTANT) scaler.scale = 1.0F;
  return scaler;
}

MONITOR_INLINE monitor_scaler monitor_scaler_default(void) {
  return monitor_scaler_for(MONITOR_POLICY_TORCH);
}

MONITOR_INLINE void monitor_scaler_after_overflow(monitor_scaler* scaler) {
  const float lower = (float)(scaler->scale * scaler->backoff_factor);
  scaler->clean_steps = 0;
  if (scaler->policy == MONITOR_POLICY_TORCH) {
    scaler->scale = lower;
  } else if (scaler->tolerated_overflows + 1 < scaler->hysteresis) {
    ++scaler->tolerated_overflows;
  } else if (scaler->policy == MONITOR_POLICY_DEEPSPEED && scaler->scale <= scaler->min_scale) {
    scaler->gave_up = 1;
  } else {
    scaler->scale = lower > scaler->min_scale ? lower : scaler->min_scale;
  }
}

MONITOR_INLINE void monitor_scaler_after_clean_step(monitor_scaler* scaler) {
  /* DeepSpeed grows one step late, and counts that step towards the next growth. */
  const int32_t late = scaler->policy == MONITOR_POLICY_DEEPSPEED ? 1 : 0;
  if (late && scaler->consecutive_hysteresis) scaler->tolerated_overflows = 0;
  if (++scaler->clean_steps - late >= scaler->growth_interval) {
    const float grown = (float)(scaler->scale * scaler->growth_factor);
    if (grown <= FLT_MAX) scaler->scale = grown;
    scaler->clean_steps = late;
    scaler->tolerated_overflows = 0;
  }
}

/* Moves the scale past one step. monitor_update_scaler() calls this and logs the decision. */
MONITOR_INLINE void monitor_scaler_advance(monitor_scaler* scaler, int overflow) {
  if (scaler->policy == MONITOR_POLICY_CONSTANT) return;
  if (overflow) {
    monitor_scaler_after_overflow(scaler);
  } else {
    monitor_scaler_after_clean_step(scaler);
  }
}

/* Whether a step with this unscaled norm is to be skipped. Never for NaN. */
MONITOR_INLINE int monitor_scaler_is_spike(const monitor_scaler* scaler, double norm) {
  return scaler->spike_factor > 0 && scaler->norms_seen >= MONITOR_SPIKE_WARM_UP &&
         norm > scaler->spike_factor * scaler->usual_norm;
}

/* Adds a step's norm to `usual_norm`. A spike counts as the limit that it broke: one hardly moves the limit,
 * and a lasting rise is accepted in the end. A norm of 0 is left out, since nothing is a multiple of it. */
MONITOR_INLINE void monitor_scaler_note_norm(monitor_scaler* scaler, double norm) {
  if (monitor_scaler_is_spike(scaler, norm)) norm = scaler->spike_factor * scaler->usual_norm;
  if (!(norm > 0 && norm <= DBL_MAX)) return;
  if (scaler->norms_seen < MONITOR_SPIKE_WINDOW) ++scaler->norms_seen;
  scaler->usual_norm += (norm - scaler->usual_norm) / scaler->norms_seen;
}

#endif
