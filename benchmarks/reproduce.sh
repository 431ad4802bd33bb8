#!/usr/bin/env bash
# The runs behind docs/reproduction.md, kept in outputs/reproduction. claims.py gives their tables.
#   benchmarks/reproduce.sh STUDY [SETTINGS...]
set -euo pipefail
out=outputs/reproduction
study=$1
shift
given=("$@")

sweep() { # SUBFOLDER SETTINGS...
  tabprobe -m tracking.skip_finished=false "hydra.sweep.dir=$out" "hydra.sweep.subdir=$1" \
    "${@:2}" "${given[@]}"
}

tables() { sweep "$study/\${hydra.job.num}" model=xgb,lgb,gb,rf "$@"; }

by_attack='${hydra:runtime.choices.attack}'
cifar=(experiment=rambo_cifar10 dataset=images model=cnn)
images() { sweep "$study/$by_attack" "${cifar[@]}" attack=hsj,rambo "$@"; }

digits() {
  sweep "\${hydra:runtime.choices.defense}/$by_attack" experiment=rambo_cifar10 dataset=digits \
    hyperparameters=digits model=cnn budget=5000 attack=cw,boundary,hsj,signopt,rambo "$@"
}

hardest=attack_set.hard_set=$out/balanced/hsj/hard_set.csv
case $study in
  hate) tables experiment=paper dataset=hate "attack=hsj,boundary$(printf ,transfer/%s random gb lgb xgb rf)" ;;
  defaults) tables dataset=hate attack=hsj,boundary,transfer/random,transfer/rf ;;
  balanced) images rows=270 budget=10000 attack_set.hard_above=0 ;;
  hardest)
    images rows=20 "$hardest"
    sweep hardest/rambo_signopt "${cifar[@]}" attack=rambo attack.first=signopt rows=20 "$hardest" ;;
  starts) images rows=10 "$hardest" attack_set.starts=10 ;;
  untargeted) images rows=20 budget=10000 attack_set.pairs=false attack.start=noise ;;
  defences)
    digits defense=none,adv_training,distillation rows=20
    digits defense=region rows=10 ;;
  imagenet)
    sweep "imagenet/$by_attack" experiment=rambo_imagenet dataset=images model=file \
      model.path=hf://microsoft/resnet-50 attack=rambo rows=1 ;;
  *) echo "unknown study: $study" >&2 && exit 2 ;;
esac
