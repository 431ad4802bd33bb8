name: evaluate
