# Yeh and Lien, 2009, doi 10.24432/C55S3H (CC BY 4.0). Amounts are in New Taiwan dollars.
defaults: [common/base, common/download, _self_]
name: credit
reader: tabprobe.data.readers.plain
label: default_payment_next_month
class_names: {0: pays, 1: defaults}
drop: [ID]
download:
  url: https://raw.githubusercontent.com/manu4xever/UCI_credit_card/4286e864ee5aa73352deea43374d9e35e72dddd0/{file}
  sha256:
    UCI_Credit_Card.csv: 2d0560932c75d5d727818e77f6082d4eeb36b6a803d7dca2a6a1b23951e716ae
# A card holder who wants to look safe at the next review. The data has no prices for edits, so
# every limit, price and fee here is our illustration. Use them with norm=cost.
schema:
  currency: NT$
  max_edits: 3
  features:
    # The issuer's own records of earlier months, and of arrears, cannot be changed.
    "*": {mutable: false}
    SEX: {type: categorical}
    # The holder states these, and the fee stands for the risk of being caught in a lie.
    AGE: {mutable: true, max_change: 3, price: 500}
    EDUCATION: # 1 graduate school, 2 university, 3 high school, 4 other; 0, 5 and 6 are undocumented
      mutable: true
      type: categorical
      levels: [1, 2, 3, 4]
      blank: true
      fee: 2000
    MARRIAGE: # 1 married, 2 single, 3 other; 0 is undocumented
      mutable: true
      type: categorical
      transitions: {0: [1, 2, 3], 1: [3], 2: [1], 3: [1, 2]}
      fee: 3000
    # Asking for a lower limit costs only the asking. A higher one needs proof of income.
    LIMIT_BAL: {mutable: true, max_change: "50%", step: 10000, price: [0, 0.05], fee: 500}
    # Paying more this month costs what is paid, and takes as much off the bill.
    PAY_AMT1: {mutable: true, max_change: [0, 20000], price: 1}
    BILL_AMT1: {formula: "old(BILL_AMT1) - (PAY_AMT1 - old(PAY_AMT1))"}
  rules:
    - LIMIT_BAL >= BILL_AMT1 or LIMIT_BAL >= old(LIMIT_BAL) # a limit is not cut to below the debt
