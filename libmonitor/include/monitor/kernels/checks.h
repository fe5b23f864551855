/* Looking for NaNs and infinities in a list of tensors of any dtypes, and undoing a loss scale.
 *
 * The flag and every value's address lie on the tensors' device. None of these synchronises
 * or needs scratch memory. */
#ifndef MONITOR_KERNELS_CHECKS_H
#define MONITOR_KERNELS_CHECKS_H

#include <monitor/kernels/view.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Overwritten with 1 for yes and 0 for no, as fused optimizers take it. */
typedef struct monitor_flag {
  float* address;
  monitor_device device;
} monitor_flag;

MONITOR_API monitor_result monitor_has_nan(const monitor_view* tensors, size_t count, monitor_flag flag,
                                           const monitor_context* context);
MONITOR_API monitor_result monitor_has_nan_or_inf(const monitor_view* tensors, size_t count,
                                                  monitor_flag flag, const monitor_context* context);

/* Multiplies in place. The flag tells whether a product, as stored, is NaN or infinite. */
MONITOR_API monitor_result monitor_unscale(const monitor_mutable_view* tensors, size_t count,
                                           monitor_value factor, monitor_flag flag,
                                           const monitor_context* context);

typedef struct monitor_master_options {
  size_t size;              /* sizeof(monitor_master_options) */
  monitor_value loss_scale; /* default: 1 */
  monitor_value grad_norm;  /* of all the gradients, unscaled, as a verdict has it; NaN clips nothing */
  monitor_value max_norm;   /* needs grad_norm; default: no clipping */
  monitor_flag flag;        /* whether a master gradient is NaN or infinite; default: none */
} monitor_master_options;

/* master = gradient * min(1, max_norm / (grad_norm + 1e-6)) / loss_scale, rounded to the master's dtype. A
 * gradient may be its own master. */
MONITOR_API monitor_result monitor_to_master_gradients(const monitor_view* gradients,
                                                       const monitor_mutable_view* masters, size_t count,
                                                       const monitor_master_options* options,
                                                       const monitor_context* context);

#ifdef __cplusplus
}
#endif

#endif
