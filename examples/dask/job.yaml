name: dask
framework: dask
tls: true                       # a certificate of the run's own keeps other users out
code: .
outputs: [model.json]
roles:
  main:
    command: python train.py    # starts once the workers have joined
  worker:
    replicas: 2                 # with no command, each is a Dask worker
