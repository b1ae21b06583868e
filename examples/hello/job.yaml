name: hello
# framework: pytorch       # or tensorflow, horovod, dask, jax, ray, mpi: connects the replicas
code: .                    # frozen when you submit; the job runs in the copy
outputs: [model-*.json]    # kept when the run ends; `gangly fetch last` brings them here
restarts: 1                # of the whole gang
time_limit: 10m
roles:
  worker:
    replicas: 2
    # gpus: 1              # per replica, like cpu and memory
    command: python3 train.py
