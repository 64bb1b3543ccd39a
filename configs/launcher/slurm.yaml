# Dask workers started as Slurm jobs, through dask-jobqueue.
jobs: 1
gpus: 1 # for each job
cores: 8
memory: 64GB
walltime: "02:00:00"
queue: null
account: null
interface: null # the network interface on which the nodes reach this machine
wait: 3600 # seconds that the cluster may be without workers, queueing included
