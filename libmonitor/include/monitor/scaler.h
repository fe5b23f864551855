/* Dynamic loss scaling: plain data and one function, for the host and the device alike. */
#ifndef MONITOR_SCALER_H
#define MONITOR_SCALER_H

#include <float.h>
#include <stdint.h>

#ifdef __CUDACC__
#define MONITOR_INLINE static inline __host__ __device__
#else
#define MONITOR_INLINE static inline
#endif

typedef enum monitor_policy {
  MONITOR_POLICY_TORCH = 0 /* the scales of torch.amp.GradScaler, bit for bit */
} monitor_policy;

/* The trainer owns it, keeps it where its gradients are, and may copy it into a checkpoint. */
typedef struct monitor_scaler {
  float scale; /* multiply the loss by this */
  int32_t policy;
  double growth_factor;
  double backoff_factor;
  int32_t growth_interval; /* clean steps in a row before the scale grows */
  int32_t clean_steps;
} monitor_scaler;

MONITOR_INLINE monitor_scaler monitor_scaler_default(void) {
  const monitor_scaler scaler = {65536.0F, MONITOR_POLICY_TORCH, 2.0, 0.5, 2000, 0};
  return scaler;
}

/* Moves the scaler past one step. monitor_update_scaler() calls this and logs the decision. */
MONITOR_INLINE void monitor_scaler_advance(monitor_scaler* scaler, int overflow) {
  if (overflow) {
    scaler->scale = (float)(scaler->scale * scaler->backoff_factor);
    scaler->clean_steps = 0;
  } else if (++scaler->clean_steps >= scaler->growth_interval) {
    const float grown = (float)(scaler->scale * scaler->growth_factor);
    if (grown <= FLT_MAX) scaler->scale = grown;
    scaler->clean_steps = 0;
  }
}

#endif
