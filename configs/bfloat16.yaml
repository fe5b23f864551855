# yaml-language-server: $schema=config.schema.json
# For bfloat16 training. Use it with `profile: bfloat16` in your config, or as the config itself.
alerts:
  # bfloat16 has float32's range, so no overflow is routine, with a loss scale or without.
  - name: non-finite-gradients
    metric: non_finite_count
    above: 0
    severity: critical
    advice: bfloat16 does not overflow in a healthy run. Unless the step was skipped, resume from a checkpoint.

  - name: float16-underflow
    enabled: false

  - name: needless-loss-scale
    metric: loss_scale
    above: 1
    severity: info
    advice: bfloat16 needs no loss scale. Drop the scaler.

  # A bfloat16 weight has 8 bits, so an update below 1/512 of it is rounded away.
  - name: update-ratio-low
    below: 1e-5
    advice: If the weights are bfloat16, most updates are rounded away. Keep a float32 copy, or round stochastically.
