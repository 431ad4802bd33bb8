# @package dataset
download:
  folder: ${dataset.name}
  mirror: ${paths.mirror}
  cache: ${paths.artifacts}/raw
