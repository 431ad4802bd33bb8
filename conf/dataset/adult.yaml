# Becker and Kohavi, 1996 (CC BY 4.0). Bundled.
defaults: [common/base, _self_]
name: adult
reader: tabprobe.data.readers.adult
bundled: adult
label: income
schema:
  features:
    age: {min: 17, max: 90, direction: up}
    fnlwgt: {mutable: false} # a census weight, not a fact about the person
    race: {mutable: false}
    sex: {mutable: false}
    native-country: {mutable: false}
    education:
      type: ordinal
      direction: up
      levels:
        [Preschool, 1st-4th, 5th-6th, 7th-8th, 9th, 10th, 11th, 12th, HS-grad, Some-college,
         Assoc-voc, Assoc-acdm, Bachelors, Masters, Prof-school, Doctorate]
    education-num: {formula: education + 1}
    "capital-*": {min: 0}
    hours-per-week: {min: 1, max: 99}
  rules:
    - relationship not in ["Husband", "Wife"] or `marital-status` in ["Married-civ-spouse", "Married-AF-spouse"]
    - relationship != "Husband" or sex == "Male"
    - relationship != "Wife" or sex == "Female"
    - "`capital-gain` == 0 or `capital-loss` == 0"
