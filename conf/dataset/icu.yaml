# The WiDS Datathon 2020: your own copy, through the paper's whole pipeline.
defaults: [common/base, _self_]
name: icu
reader: tabprobe.data.readers.large_file
path: ${paths.mirror}/icu/training_v2.csv
obtain: >-
  Sign the agreement for the WiDS Datathon 2020 at PhysioNet (doi 10.13026/vc0e-th79), download
  training_v2.csv and pass dataset.path=FILE.
label: hospital_death
class_names: {0: survives, 1: dies}
labels: [0, 1]
required:
  [age, bmi, height, weight, apache_2_diagnosis, apache_3j_diagnosis, apache_3j_bodysystem,
   d1_mbp_invasive_max, d1_mbp_invasive_min]
respell: {apache_2_bodysystem: {Undefined Diagnoses: Undefined diagnoses}}
# Ids, a constant, and another model's predictions.
drop: [encounter_id, patient_id, hospital_id, icu_id, readmission_status, "apache_4a_*"]
steps:
  - {_target_: tabprobe.data.steps.ClipOutliers, tail: 0.001}
  - {_target_: tabprobe.data.steps.DropCorrelated, limit: 0.9}
  - {_target_: tabprobe.data.steps.DropEmptyRows, share: 0.8}
  - {_target_: tabprobe.data.steps.DropEmptyColumns, share: 0.8}
  - {_target_: tabprobe.data.steps.DropNearConstant, share: 0.75}
  - {_target_: tabprobe.data.imputation.FillFromFormula, column: bmi, formula: "${dataset.schema.features.bmi.formula}"}
  - {_target_: tabprobe.data.imputation.ImputeByRegression, neighbours: 15}
  - {_target_: tabprobe.data.imputation.ImputeByMedian}
schema:
  features:
    # Who the patient is and how they were admitted. Measurements can be edited.
    age: {mutable: false}
    gender: {mutable: false}
    ethnicity: {mutable: false}
    height: {mutable: false}
    elective_surgery: {mutable: false}
    apache_post_operative: {mutable: false}
    pre_icu_los_days: {mutable: false}
    "*_admit_source": {mutable: false}
    "icu_*type": {mutable: false}
    apache_2_diagnosis: {type: categorical, mutable: false}
    apache_2_bodysystem: {mutable: false}
    bmi: {formula: weight / (height / 100) ** 2}
    apache_3j_diagnosis: {type: categorical, learned: true}
    apache_3j_bodysystem: {learned: true}
    d1_mbp_invasive_max: {learned: true}
    d1_mbp_invasive_min: {learned: true}
  rules:
    - d1_diasbp_invasive_min <= d1_diasbp_invasive_max
    - d1_diasbp_min <= d1_diasbp_max
    - d1_diasbp_noninvasive_min <= d1_diasbp_noninvasive_max
    - d1_heartrate_min <= d1_heartrate_max
    - d1_mbp_invasive_min <= d1_mbp_invasive_max
    - d1_mbp_min <= d1_mbp_max
    - d1_mbp_noninvasive_min <= d1_mbp_noninvasive_max
    - d1_resprate_min <= d1_resprate_max
    - d1_spo2_min <= d1_spo2_max
    - d1_sysbp_invasive_min <= d1_sysbp_invasive_max
    - d1_sysbp_min <= d1_sysbp_max
    - d1_sysbp_noninvasive_min <= d1_sysbp_noninvasive_max
    - d1_temp_min <= d1_temp_max
    - h1_diasbp_invasive_min <= h1_diasbp_invasive_max
    - h1_diasbp_min <= h1_diasbp_max
    - h1_diasbp_noninvasive_min <= h1_diasbp_noninvasive_max
    - h1_heartrate_min <= h1_heartrate_max
    - h1_mbp_invasive_min <= h1_mbp_invasive_max
    - h1_mbp_min <= h1_mbp_max
    - h1_mbp_noninvasive_min <= h1_mbp_noninvasive_max
    - h1_resprate_min <= h1_resprate_max
    - h1_spo2_min <= h1_spo2_max
    - h1_sysbp_invasive_min <= h1_sysbp_invasive_max
    - h1_sysbp_min <= h1_sysbp_max
    - h1_sysbp_noninvasive_min <= h1_sysbp_noninvasive_max
    - h1_temp_min <= h1_temp_max
    - d1_albumin_min <= d1_albumin_max
    - d1_bilirubin_min <= d1_bilirubin_max
    - d1_bun_min <= d1_bun_max
    - d1_calcium_min <= d1_calcium_max
    - d1_creatinine_min <= d1_creatinine_max
    - d1_glucose_min <= d1_glucose_max
    - d1_hco3_min <= d1_hco3_max
    - d1_hemaglobin_min <= d1_hemaglobin_max
    - d1_hematocrit_min <= d1_hematocrit_max
    - d1_inr_min <= d1_inr_max
    - d1_lactate_min <= d1_lactate_max
    - d1_platelets_min <= d1_platelets_max
    - d1_potassium_min <= d1_potassium_max
    - d1_sodium_min <= d1_sodium_max
    - d1_wbc_min <= d1_wbc_max
    - h1_albumin_min <= h1_albumin_max
    - h1_bilirubin_min <= h1_bilirubin_max
    - h1_bun_min <= h1_bun_max
    - h1_calcium_min <= h1_calcium_max
    - h1_creatinine_min <= h1_creatinine_max
    - h1_glucose_min <= h1_glucose_max
    - h1_hco3_min <= h1_hco3_max
    - h1_hemaglobin_min <= h1_hemaglobin_max
    - h1_hematocrit_min <= h1_hematocrit_max
    - h1_inr_min <= h1_inr_max
    - h1_lactate_min <= h1_lactate_max
    - h1_platelets_min <= h1_platelets_max
    - h1_potassium_min <= h1_potassium_max
    - h1_sodium_min <= h1_sodium_max
    - h1_wbc_min <= h1_wbc_max
    - d1_arterial_pco2_min <= d1_arterial_pco2_max
    - d1_arterial_ph_min <= d1_arterial_ph_max
    - d1_arterial_po2_min <= d1_arterial_po2_max
    - d1_pao2fio2ratio_min <= d1_pao2fio2ratio_max
    - h1_arterial_pco2_min <= h1_arterial_pco2_max
    - h1_arterial_ph_min <= h1_arterial_ph_max
    - h1_arterial_po2_min <= h1_arterial_po2_max
    - h1_pao2fio2ratio_min <= h1_pao2fio2ratio_max
