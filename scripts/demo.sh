#!/usr/bin/env bash
# The body of `./dev demo`: trains, opens the dashboard where there is a display, and prints the findings.
set -euo pipefail

rows_shown=12

# Prints a table's heading and its first and last rows.
excerpt() {
  awk -v half=$((rows_shown / 2)) '
    { line[NR] = $0 }
    END {
      hidden = NR - 1 - 2 * half
      for (i = 1; i <= NR; i++) {
        if (hidden < 2 || i <= 1 + half || i > NR - half) print line[i]
        else if (i == 2 + half) print "... " hidden " more"
      }
    }'
}

show() {
  printf '\n$ monitorctl %s\n' "$*"
  monitorctl "$@" | excerpt
}

exec {training}< <(exec monitor-demo "$@")
trainer=$!
if ! read -r word run <&"$training" || [[ $word != run ]]; then
  echo "$word $run"
  cat <&"$training"
  wait "$trainer"
  exit
fi
echo "run $run"

# The window outlives this script, so it must not hold a pipe that someone reads to its end.
if [[ -n ${DISPLAY:-}${WAYLAND_DISPLAY:-} ]]; then
  monitor-gui --run "$run" >/dev/null 2>&1 {training}<&- &
  dashboard=$!
fi

cat <&"$training"
status=0
wait "$trainer" || status=$?

show runs
show scale "$run"
show alerts "$run"
if [[ -n ${dashboard:-} ]] && kill -0 "$dashboard" 2>/dev/null; then
  printf '\nThe dashboard stays open until you close its window.\n'
else
  printf '\nTo see this run in the dashboard: ./dev exec monitor-gui --run %s\n' "$run"
fi
exit "$status"
