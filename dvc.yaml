stages:
  fetch:
    matrix: {dataset: "${datasets}"}
    cmd: python -m src.main task=prepare task.fetch_only=true dataset=${item.dataset}
    params:
      - conf/dataset/${item.dataset}.yaml:
    outs:
      - artifacts/raw/${item.dataset}

  prepare:
    matrix: {dataset: "${datasets}"}
    cmd: python -m src.main task=prepare dataset=${item.dataset} seed=${seed}
    deps:
      - src/tabprobe
      - artifacts/raw/${item.dataset}
    params:
      - conf/dataset/common/base.yaml:
      - conf/dataset/${item.dataset}.yaml:
    outs:
      - artifacts/data/${item.dataset}

  tune:
    matrix: {dataset: "${datasets}", model: "${models}"}
    cmd: python -m src.main task=tune dataset=${item.dataset} model=${item.model} seed=${seed}
    deps:
      - artifacts/data/${item.dataset}
    params:
      - conf/task/tune.yaml:
      - conf/model/${item.model}.yaml:
    outs:
      - artifacts/tuned/${item.dataset}/${item.model}.yaml

  train:
    matrix: {dataset: "${datasets}", model: "${models}"}
    cmd: python -m src.main task=train dataset=${item.dataset} model=${item.model} seed=${seed}
    deps:
      - artifacts/data/${item.dataset}
      - artifacts/tuned/${item.dataset}/${item.model}.yaml
    params:
      - conf/model/${item.model}.yaml:
    outs:
      - artifacts/models/${item.dataset}/${item.model}

  evaluate:
    matrix: {dataset: "${datasets}", model: "${models}", attack: "${attacks}"}
    cmd: >-
      python -m src.main dataset=${item.dataset} model=${item.model} attack=${item.attack} seed=${seed}
      hydra.run.dir=artifacts/results/${key}
    deps:
      - artifacts/data/${item.dataset}
      - artifacts/models/${item.dataset}/${item.model}
    params:
      - conf/config.yaml: [rows, budget, norm, epsilon, target, source, attack_set]
      - conf/attack/${item.attack}.yaml:
      - conf/dependents/default.yaml:
      - conf/detector/ae.yaml:
      - conf/detector/iforest.yaml:
      - conf/detector/shap.yaml:
    outs:
      - artifacts/results/${key}/run.json
      - artifacts/results/${key}/rows.parquet
      - artifacts/results/${key}/original.parquet
      - artifacts/results/${key}/adversarial.parquet
      - artifacts/results/${key}/shap.parquet
      - artifacts/results/${key}/report.html
    metrics:
      - artifacts/results/${key}/metrics.json
    plots:
      - artifacts/results/${key}/robustness.csv: {x: distance, y: robust_accuracy}
      - artifacts/results/${key}/queries.csv: {x: queries, y: success_rate}

  compare:
    cmd: python -m src.main task=compare "task.folders=artifacts/results/*" hydra.run.dir=artifacts/comparison
    deps:
      - artifacts/results
    outs:
      - artifacts/comparison
