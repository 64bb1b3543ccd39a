# A running Dask cluster whose workers have mlrepro installed.
address: ${oc.env:DASK_SCHEDULER_ADDRESS,null}
wait: 60 # seconds that the cluster may be without workers
