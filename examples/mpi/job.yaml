name: mpi
framework: mpi
code: .
outputs: [model.json]
roles:
  worker:
    replicas: 3
    command: python -m mpi4py train.py    # with -m mpi4py, an exception in one rank ends them all
