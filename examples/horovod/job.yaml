name: horovod
framework: horovod
code: .
outputs: [model.json]
roles:
  worker:
    replicas: 3
    command: python train.py
