# Ribeiro and others, 2018: your own copy, through the paper's whole pipeline.
defaults: [common/base, _self_]
name: hate_raw
reader: tabprobe.data.readers.large_file
path: ${paths.mirror}/hate_raw/users_neighborhood_anon.csv
obtain: >-
  Download users_neighborhood_anon.csv from kaggle.com/datasets/manoelribeiro/hateful-users-on-twitter
  and pass dataset.path=FILE.
label: hate
labels: [hateful, normal] # the rest are unlabelled
required: [followers_count, betweenness, time_diff, time_diff_median, c_time_diff_median, c_eigenvector, created_at]
rows: 180
# Ids, text, later outcomes, and the two columns that leak the label.
drop: [user_id, hashtags, "*_glove", is_50, is_63, is_50_2, is_63_2, hate_neigh, normal_neigh]
steps:
  - {_target_: tabprobe.data.steps.ClipOutliers, tail: 0.001}
  - {_target_: tabprobe.data.steps.DropCorrelated, limit: 0.9}
  - {_target_: tabprobe.data.steps.DropEmptyRows, share: 0.8}
  - {_target_: tabprobe.data.steps.DropEmptyColumns, share: 0.8}
  - {_target_: tabprobe.data.steps.DropNearConstant, share: 0.75}
  - {_target_: tabprobe.data.imputation.ImputeByRegression, neighbours: 15}
  - {_target_: tabprobe.data.imputation.ImputeByMedian}
  - _target_: tabprobe.data.steps.KeepTopFeatures
    top: 40
    min_importance: 0.0001
    models:
      - {_target_: xgboost.XGBClassifier, random_state: 0}
      - {_target_: lightgbm.LGBMClassifier, random_state: 0, verbose: -1, importance_type: gain}
      - {_target_: sklearn.ensemble.GradientBoostingClassifier, random_state: 0, max_features: sqrt}
      - {_target_: sklearn.ensemble.RandomForestClassifier, random_state: 0}
schema:
  features:
    followers_count: {mutable: false}
    betweenness: {mutable: false}
    time_diff: {mutable: false}
    time_diff_median: {mutable: false}
    c_time_diff_median: {mutable: false}
    c_eigenvector: {mutable: false}
    created_at: {mutable: false}
