# Settings of every scenario. A bug's own file, or key=value on the command line, changes them.
seed: 0
device: auto # auto, cpu or cuda
timeout: 600 # seconds for each run of the script
repeats: 1
max_repeats: 100 # if `before` fails only at times, repeat up to this often to rule out luck
env: pinned # pinned builds the lock; host lays the packages under test over an existing interpreter
python: null # the interpreter for env=host; by default python3 on the PATH
cores: 1 # held by a run without GPUs
fork: true # import the modules under `preload` once, and fork each run from them
timing_runs: 200 # at most this many processes for each side whose speed is compared
timing_seconds: 60 # spend at most this long on comparing it; max_slowdown lifts the limit, and a sweep spends none
max_slowdown: null # percent; --fail-on-slowdown sets it
max_memory: null # percent more than `before`; --fail-on-memory sets it
leak_seconds: 5 # how long a workload is called where a leak is suspected, or is the bug
keep_mb: 100 # megabytes of the files under `keep` that are stored for each run
remote_code: false # whether building a checkpoint may run the code that a model ships
