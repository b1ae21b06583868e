name: ray
framework: ray
code: .
outputs: [model.json]
roles:
  main:
    command: python train.py    # starts once the workers have joined
  worker:
    replicas: 2                 # with no command, each is a Ray node
