# yaml-language-server: $schema=config.schema.json
# The built-in config. It is compiled into monitord, and your own file (MONITOR_CONFIG) is laid over it.
# `monitorctl check-config FILE` checks a file and lists the rules that result.

# Profiles to lay over these rules, before your own: float16, bfloat16 or fine-tuning, or a list of them.
profile: []

scan:
  # Which process scans the tensors: auto, daemon or in_process. The figures are the same either way.
  placement: auto

history:
  # The most per-tensor data that one run keeps, in MiB: whole detail, and the extremes of thinned steps. Step
  # totals, alerts and loss-scale decisions are never thinned and do not count.
  detail_mb: 1024

# Your rules are added to these. One with the same name replaces the built-in one, or, if it has no `metric`,
# changes only the keys that it gives. Edits apply to running jobs within a second.
#
#   name                 what alerts call the rule
#   enabled              false turns the rule off
#   tensors              a glob over tensor names, or a list; leave it out for a figure of the whole step
#   except               globs of tensors to leave out
#   kind                 only tensors of this kind: gradient, weight, activation, optimizer_state or local_gradient
#   metric               the figure to watch, always unscaled; docs/config.md lists them
#   above, below         a breach is a figure greater than the one or less than the other
#   relative             true makes them multiples of the baseline: what is usual for this run and tensor
#   deviations           and the figure must also be this many robust standard deviations from the baseline
#   window               about how many steps the baseline remembers (default 64)
#   hold                 true: the baseline never learns from a breach, so a new level stays one
#   share_of_first       no breach while the figure is smaller than this share of its first value
#   for_steps            alert only after this many breaches in a row (default 1),
#   patience             and only after this many times the longest row, or pause, that ended by itself
#   warmup_steps         the run's first steps are not judged
#   after_healthy_steps  a tensor is judged only once it has been within the limits for this many steps
#   cooldown_steps       the least steps between two alerts (default: 10, doubling while the rule flaps)
#   recover_steps        an episode ends after this many steps within the limits (default 5)
#   report_recovery      true adds an info alert then
#   unless               rules whose breach explains this one's, which then stays silent
#   optional             true: do not report a pattern or scalar that matches nothing
#   severity             info, warning (the default) or critical; the trainer's terminal shows the last two
#   advice               a sentence added to the alert's message
alerts:
  # --- NaN and infinity

  - name: non-finite-loss
    metric: non_finite_loss
    above: 0
    severity: critical
    advice: The forward pass gave NaN or infinity. Check this batch and the learning rate.

  # libmonitor.torch records module outputs on request, in order. Of equal figures an alert names the first.
  - name: non-finite-output
    tensors: "*:output"
    optional: true
    metric: non_finite_count
    above: 0
    advice: That module is the first whose output was NaN or infinite. Check its input and its weights.

  # Under a loss scale above 1 an overflow is routine: it is how the scaler finds its limit.
  - name: non-finite-gradients
    metric: non_finite_without_scale
    above: 0
    severity: critical
    advice: No scale above 1 is to blame. Unless the step was skipped, resume from a checkpoint.

  # bad_step leaves out overflows at a scale above the last that worked, so a scaler's search never counts.
  - name: repeated-skips
    metric: bad_step
    above: 0
    for_steps: 5
    report_recovery: true
    advice: This is more than a scaler finding its limit. Check these batches and the learning rate.

  - name: frequent-skips
    metric: bad_step_share
    above: 0.25
    unless: repeated-skips
    recover_steps: 64
    report_recovery: true
    advice: Much of the data is not trained on. `monitorctl scale` names the tensors that overflow.

  # Long enough for a scaler to come all the way down from 2^32.
  - name: persistent-overflow
    metric: non_finite_count
    above: 0
    for_steps: 35
    severity: critical
    report_recovery: true
    advice: Training makes no progress. Resume from an earlier checkpoint.

  # --- The loss scale

  - name: scale-collapse
    metric: lowered_scale
    below: 2
    severity: critical
    advice: The model overflows at any scale. Lower the learning rate, or use bfloat16.

  - name: scale-falling
    metric: clean_scale
    relative: true
    window: 1000
    below: 1e-3
    unless: scale-collapse
    advice: Some gradients have grown a thousandfold, and the small ones now underflow. Lower the learning rate.

  # 2^36. Scalers start at 2^32 at most, and past this even a gradient of 1e-6 would overflow float16.
  - name: scale-runaway
    metric: loss_scale
    above: 68719476736
    advice: Nothing overflows, so the gradients are 0 or not float16. Check the loss, or drop the scaler.

  - name: scale-runaway-growth
    metric: scale_change
    above: 1
    for_steps: 8
    advice: The scale grows at every step. Check the scaler's growth interval.

  # Only for gradients that are float16, or that have a loss scale other than 1.
  - name: float16-underflow
    metric: underflow_share
    above: 0.5
    for_steps: 30
    recover_steps: 100
    report_recovery: true
    advice: Gradients lose their precision, and the smallest become 0. Raise the loss scale, or use bfloat16.

  # --- Spikes and divergence
  # The factor says that a change matters, and the deviations that it is not this run's noise. A model that has
  # converged jitters by large factors, but at a tiny share of where it began.

  - name: norm-spike
    metric: grad_norm
    relative: true
    above: 10
    deviations: 6
    share_of_first: 0.01
    advice: Check this batch and the learning rate.

  - name: loss-spike
    metric: loss
    relative: true
    above: 2
    deviations: 5.5
    share_of_first: 0.01
    advice: Check this batch and the learning rate.

  # Single tensors of healthy runs jump twentyfold, so this is a note that wakes nobody.
  - name: tensor-spike
    tensors: "*"
    kind: gradient
    optional: true
    metric: l2_norm
    relative: true
    above: 100
    deviations: 6
    unless: norm-spike
    severity: info

  - name: exploding-norm
    metric: grad_norm
    relative: true
    above: 10
    deviations: 4
    share_of_first: 0.01
    for_steps: 5
    recover_steps: 50
    severity: critical
    advice: The run is diverging. Resume from an earlier checkpoint with a lower learning rate.

  - name: diverging-loss
    metric: loss
    relative: true
    above: 2
    deviations: 3
    share_of_first: 0.01
    hold: true
    for_steps: 10
    recover_steps: 50
    severity: critical
    advice: The run is diverging. Resume from an earlier checkpoint with a lower learning rate.

  # These two catch a rise that is slow enough for a baseline to follow it.
  - name: loss-regression
    metric: progress_lost
    above: 0.33
    for_steps: 10
    unless: diverging-loss
    recover_steps: 100
    report_recovery: true
    advice: The run is losing what it has learned. Check the learning rate and the order of the data.

  - name: progress-lost
    metric: progress_lost
    above: 1
    for_steps: 10
    unless: diverging-loss
    recover_steps: 100
    report_recovery: true
    severity: critical
    advice: The loss is worse than at the start. Resume from an earlier checkpoint with a lower learning rate.

  - name: huge-norm
    metric: grad_norm
    above: 1e6
    for_steps: 3
    recover_steps: 50
    unless: exploding-norm
    advice: If the trainer scales its loss, pass that scale with each step.

  # --- Tensors that stop learning
  # A tensor counts only once it has had gradients, which LoRA's have not at first. One that has been idle
  # before, as a table of rare rows is, gets four times its longest rest. Experts may rest for good.

  - &silent-tensor
    name: dead-tensors
    tensors: "*"
    except: ["*expert*", "*Expert*"]
    kind: gradient
    optional: true
    metric: all_zero
    above: 0
    for_steps: 30
    after_healthy_steps: 16
    patience: 4
    recover_steps: 20
    report_recovery: true
    unless: persistent-overflow
    advice: They no longer learn. Look for saturated activations or a zero gate there, and lower the learning rate.

  - <<: *silent-tensor
    name: missing-gradients
    metric: absent
    advice: Unless they were frozen on purpose, look for a detach, a no_grad or a branch that is no longer taken.

  # By its share of the global norm, so a model that converges as a whole does not count.
  - name: vanishing-gradients
    tensors: "*"
    except: ["*expert*", "*Expert*"]
    kind: gradient
    optional: true
    metric: norm_share
    relative: true
    window: 500
    below: 1e-4
    deviations: 3
    hold: true
    for_steps: 30
    patience: 4
    recover_steps: 20
    report_recovery: true
    unless: [dead-tensors, exploding-norm, diverging-loss, progress-lost]
    advice: They have all but stopped learning. Look for saturated activations there or in the layers above.

  # Not biases: those before a batch norm or a softmax have gradients of mere rounding noise by design.
  - name: starved-weights
    tensors: ["*weight", "*kernel"]
    except: ["*expert*", "*Expert*"]
    kind: gradient
    optional: true
    metric: norm_share
    below: 1e-9
    for_steps: 200
    patience: 4
    unless: [idle-tensors, vanishing-gradients, exploding-norm, diverging-loss, progress-lost]
    advice: Almost no gradient reaches them. Check the initialisation, the activations and the residual paths.

  # What the rules above let pass: experts that get no tokens, and tensors that never had a gradient.
  - name: idle-tensors
    tensors: "*"
    kind: gradient
    optional: true
    metric: all_zero
    above: 0
    for_steps: 500
    patience: 4
    unless: dead-tensors
    severity: info

  # --- Updates
  # libmonitor.torch logs update_ratio, the size of an update over that of the weights, every 100 steps.
  # Steps without it do not count towards for_steps.

  - name: update-ratio-high
    metric: scalar.update_ratio
    optional: true
    above: 0.1
    warmup_steps: 50
    advice: One step changed the weights by this share of their size. Lower the learning rate.

  # A note, since a schedule that decays to 0 ends this way.
  - name: update-ratio-low
    metric: scalar.update_ratio
    optional: true
    below: 1e-6
    for_steps: 3
    unless: weights-stuck
    severity: info
    advice: The weights hardly move. Unless the schedule is at its end, raise the learning rate.

  - name: weights-stuck
    metric: scalar.update_ratio
    optional: true
    below: 1e-12
    for_steps: 3
    recover_steps: 1
    report_recovery: true
    unless: persistent-overflow
    advice: The optimizer changes nothing. Check that the learning rate is not 0, nor too small for the weights' dtype.

  # --- The ranks of a job
  # A daemon judges the ranks of its node, and a reader of the job judges them all.

  # A note: without a loss scale `non-finite-gradients` names the rank, and with one an overflow is routine.
  - name: rank-non-finite
    metric: damaged_ranks
    above: 0
    unless: non-finite-gradients
    severity: info

  - name: rank-norm-outlier
    metric: rank_norm_ratio
    above: 10
    for_steps: 3
    recover_steps: 50
    report_recovery: true
    advice: Check that rank's data and its GPU.

  - name: replicas-differ
    metric: differing_replicas
    above: 0
    recover_steps: 100
    severity: critical
    advice: This may be silent data corruption, so test that GPU. If the ranks train apart, give them world_size 1.

  - name: missing-ranks
    metric: missing_ranks
    above: 0
    recover_steps: 20
    report_recovery: true
    advice: Check that it is alive and that its daemon is being read. To watch one rank alone, give it world_size 1.

  # --- The trainer
  # `patience` is in longest pauses between this run's steps, so a slow step, an evaluation or a checkpoint
  # that was seen once sets the measure. Notebooks and prompts are never stalled.

  - name: stalled-trainer
    metric: blocked_s
    above: 120
    patience: 3
    warmup_steps: 5
    cooldown_steps: 0
    recover_steps: 1
    report_recovery: true
    advice: It waits for something, such as its data loader, a disk or another rank. `py-spy dump` shows what.

  # A trainer that uses the CPU may be compiling or evaluating, or spinning in a collective.
  - name: hung-trainer
    metric: idle_s
    above: 1800
    patience: 3
    cooldown_steps: 0
    recover_steps: 1
    report_recovery: true
    severity: critical
    advice: If it is not evaluating or compiling, it hangs. If training is over, close the run.

  - name: trainer-died
    metric: died
    above: 0
    severity: critical
    advice: "`monitorctl explain` tells what came before."
