# @package dataset
rows: 1000
