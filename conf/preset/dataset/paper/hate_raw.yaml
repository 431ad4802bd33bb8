# @package dataset
rows: 182
drop: [user_id, hashtags, "*_glove", is_50, is_63, is_50_2, is_63_2]
