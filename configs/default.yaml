# The built-in config. It is compiled into monitord, and your own file (MONITOR_CONFIG) is laid over it.
# `monitorctl check-config FILE` checks a file and lists the rules that result.

scan:
  # Which process scans the tensors: auto, daemon or in_process. The figures are the same either way.
  placement: auto

history:
  # The most per-tensor data that one run keeps, in MiB: whole detail, and the extremes of thinned steps. Step
  # totals, alerts and loss-scale decisions are never thinned and do not count.
  detail_mb: 1024

# Your rules are added to these. One with the same name replaces the built-in one.
#
#   name       what alerts call the rule
#   tensors    a glob over tensor names; leave it out for a figure of the whole step
#   metric     the figure to watch, always unscaled; docs/config.md lists them
#   above      alert when the figure is greater than this,
#   below      or less than this; give one or both
#   for_steps  only after this many steps in a row (default 1)
#   severity   info, warning (the default) or critical; the trainer's terminal shows the last two
#   advice     a sentence added to the alert's message
#   enabled    false turns the rule off, and then only its name is needed
alerts:
  - name: non-finite-loss
    metric: non_finite_loss
    above: 0
    severity: critical
    advice: The forward pass gave NaN or infinity. Check this batch and the learning rate.

  # libmonitor.torch records module outputs on request, in order. Of equal figures an alert names the first.
  - name: non-finite-output
    tensors: "*:output"
    metric: non_finite_count
    above: 0
    severity: warning
    advice: That module is the first whose output was NaN or infinite. Check its input and its weights.

  # Under a loss scale above 1 an overflow is routine: it is how the scaler finds its limit.
  - name: non-finite-gradients
    metric: non_finite_without_scale
    above: 0
    severity: critical
    advice: No scale above 1 is to blame. Unless the step was skipped, resume from a checkpoint.

  # Long enough for a scaler to come down from 2^32 to 2^8.
  - name: persistent-overflow
    metric: non_finite_count
    above: 0
    for_steps: 25
    severity: critical
    advice: Training makes no progress. Resume from an earlier checkpoint.

  - name: scale-collapse
    metric: loss_scale
    below: 1
    severity: critical
    advice: The model overflows at any scale. Lower the learning rate, or use bfloat16.

  # grad_norm_ratio is the global norm over its median in the last 128 steps.
  - name: norm-spike
    metric: grad_norm_ratio
    above: 10
    severity: warning
    advice: Check this batch and the learning rate.

  - name: exploding-norm
    metric: grad_norm_ratio
    above: 10
    for_steps: 5
    severity: critical
    advice: The run is diverging. Resume from an earlier checkpoint with a lower learning rate.

  # Catches a norm that was huge from the start, or that grew too slowly for the ratio.
  - name: huge-norm
    metric: grad_norm
    above: 1e6
    for_steps: 3
    severity: warning
    advice: If the trainer scales its loss, pass that scale with each step.
