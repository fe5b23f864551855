# yaml-language-server: $schema=config.schema.json
# For float16 training. Use it with `profile: float16` in your config, or as the config itself.
alerts:
  # The run is known to be float16, so this holds without a loss scale too, and it warns sooner.
  - name: float16-underflow
    metric: float16_subnormal_share
    above: 0.25
    for_steps: 30
    recover_steps: 100
    report_recovery: true
    advice: Gradients lose their precision, and the smallest become 0. Raise the loss scale, or use a scaler.

  # One layer can underflow while the whole looks well.
  - name: float16-underflow-in-tensor
    tensors: ["*weight", "*kernel"]
    kind: gradient
    optional: true
    metric: float16_subnormal_share
    above: 0.9
    for_steps: 100
    recover_steps: 100
    unless: float16-underflow
    advice: These gradients are too small for float16 at this scale. Keep that layer in float32, or use bfloat16.

  # Half of float16's largest value, for runs that record module outputs.
  - name: output-near-float16-limit
    tensors: "*:output"
    optional: true
    metric: abs_max
    above: 32752
    recover_steps: 100
    advice: No loss scale helps the forward pass. Normalise that module's input, or run it in float32.
