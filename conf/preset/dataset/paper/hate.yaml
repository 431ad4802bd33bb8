# @package dataset
rows: 182
drop: []
