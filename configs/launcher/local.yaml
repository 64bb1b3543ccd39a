# This machine's GPUs, or its cores.
jobs: null # comparisons at once; by default one for each GPU, else for each core
