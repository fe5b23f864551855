# yaml-language-server: $schema=config.schema.json
# For fine-tuning, full or with adapters. Use it with `profile: fine-tuning` in your config, or as the config
# itself.
alerts:
  # Batches are small and examples differ, so single steps stand out more.
  - name: norm-spike
    above: 20

  - name: loss-spike
    above: 3

  # A pretrained model has more to lose than this run has gained.
  - name: loss-regression
    above: 0.2

  - name: update-ratio-high
    above: 0.03
    advice: Updates this large overwrite what the model knew. Lower the learning rate.

  - name: update-ratio-low
    below: 1e-8

  # Layers are frozen on purpose.
  - name: missing-gradients
    severity: info
