# This machine's GPUs, or its cores.
jobs: null # jobs at once; by default one for each core, and up to 16 on a GPU
