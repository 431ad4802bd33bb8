#!/usr/bin/env bash
# RamBoAttack's protocols on one data set, with its tables at the end.
#   benchmarks/rambo_protocols.sh NAME PAIRS HARD_ABOVE HARD_PAIRS SETTINGS...
set -euo pipefail
out=outputs/rambo_$1 pairs=$2 above=$3 hard_pairs=$4
shift 4
attacks=${ATTACKS:-hsj,signopt,boundary,rambo}
tabprobe -m "$@" "attack=$attacks" "rows=$pairs" "attack_set.hard_above=$above" \
  tracking.skip_finished=false "hydra.sweep.dir=$out" 'hydra.sweep.subdir=${hydra.job.num}'
tabprobe -m "$@" attack=hsj,rambo "rows=$hard_pairs" "attack_set.hard_set=$out/0/hard_set.csv" \
  attack_set.starts=10 tracking.skip_finished=false "hydra.sweep.dir=$out" 'hydra.sweep.subdir=starts${hydra.job.num}'
tabprobe task=compare "task.folders=$out/*" "hydra.run.dir=$out/tables"
