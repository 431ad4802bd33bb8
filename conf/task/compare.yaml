name: compare
sweep: null # only the runs of this sweep; null is the latest run of each setting
folders: null # run folders (a glob) to read in place of MLflow
thresholds: null # distances at which to count hard cases; null is 2 to 4 times the median
