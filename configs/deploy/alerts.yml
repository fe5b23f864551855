# What no single node can see. Each `for` outlasts a scrape interval, since nodes are scraped at different moments.
groups:
  - name: libmonitor-ranks
    rules:
      # Ranks that had a NaN or infinite gradient in the last five minutes, in a job where others had none. Under DDP
      # that takes `before_reduce=True`, since the all-reduce hands one rank's infinity to all.
      - record: libmonitor:rank_non_finite
        expr: |
          (time() - libmonitor_last_non_finite_timestamp_seconds < 300)
          and on (run, job_id, attempt)
          (time() - libmonitor_last_non_finite_timestamp_seconds >= 300)

      - alert: RankNonFinite
        expr: libmonitor:rank_non_finite unless libmonitor_loss_scale > 1
        for: 15s
        labels: {severity: critical}
        annotations: &non-finite
          summary: "{{ $labels.run }}: rank {{ $labels.rank }} on {{ $labels.host }} had a NaN or infinite gradient, and other ranks had none"
          description: "`monitorctl explain` names the step, the tensor and the coordinates."

      # Under a loss scale an overflow is routine.
      - alert: RankNonFinite
        expr: libmonitor:rank_non_finite and libmonitor_loss_scale > 1
        for: 15s
        labels: {severity: info}
        annotations: *non-finite

      - record: libmonitor:rank_norm_ratio
        expr: |
          libmonitor_grad_norm
          / on (run, job_id, attempt) group_left ()
          quantile by (run, job_id, attempt) (0.5, libmonitor_grad_norm)
          and libmonitor_run_open == 1 and libmonitor_world_size > 2

      # Gradients from before the all-reduce should be alike. A shard is compared with its own past.
      - alert: RankNormOutlier
        expr: |
          (libmonitor:rank_norm_ratio > 10 and libmonitor_before_reduce == 1)
          or libmonitor:rank_norm_ratio > 10 * quantile_over_time(0.5, libmonitor:rank_norm_ratio[1h])
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.run }}: the gradient norm of rank {{ $labels.rank }} on {{ $labels.host }} is {{ $value | humanize }} times the median"
          description: Check that rank's data and its GPU.

      # Ranks of one `layout` hold the same elements. Only checksums of the same steps can be compared.
      - record: libmonitor:comparable_checksum
        expr: |
          libmonitor_checksum
          and (
            libmonitor_checksum_step
            == on (run, job_id, attempt, layout) group_left ()
            max by (run, job_id, attempt, layout) (libmonitor_checksum_step)
          )
          and on (run, job_id, attempt, layout) libmonitor_checksum_is_replica == 1

      - alert: ReplicasDiffer
        expr: |
          libmonitor:comparable_checksum
          != on (run, job_id, attempt, layout) group_left ()
          quantile by (run, job_id, attempt, layout) (0.5, libmonitor:comparable_checksum)
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.run }}: the gradients of rank {{ $labels.rank }} on {{ $labels.host }} differ from their replicas"
          description: This may be silent data corruption. `monitorctl alerts` names the step and the tensor.

      - alert: RankStalled
        expr: |
          (libmonitor_step < on (run, job_id, attempt) group_left () max by (run, job_id, attempt) (libmonitor_step))
          and time() - libmonitor_last_step_timestamp_seconds > 120
          and libmonitor_run_open == 1
          and changes(libmonitor_step[2m]) == 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.run }}: rank {{ $labels.rank }} on {{ $labels.host }} stopped at step {{ $value }}, before the others"
          description: "`py-spy dump` on that rank shows what it waits for."

      - alert: RanksMissing
        expr: |
          count by (run, job_id, attempt) (libmonitor_run_open)
          < max by (run, job_id, attempt) (libmonitor_world_size and libmonitor_run_open == 1)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.run }}: only {{ $value }} of its ranks are seen"
          description: A node is down, is not scraped, or does not watch. What its ranks do is unknown.

  - name: libmonitor-nodes
    rules:
      # The daemons' own rules, which see the ranks of one node. `rank` is the rank to blame where there is one, as
      # for the rank that stalled first, and otherwise the node's lowest.
      - alert: TrainingAlert
        expr: time() - libmonitor_last_alert_timestamp_seconds{severity!="info"} < 300
        annotations:
          summary: "{{ $labels.run }}: {{ $labels.rule }}, from rank {{ $labels.rank }} on {{ $labels.host }}"
          description: "`monitorctl alerts` has the message."
