name: prepare
fetch_only: false # stop once the raw files are in paths.artifacts
