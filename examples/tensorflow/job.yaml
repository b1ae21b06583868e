name: multiworker
framework: tensorflow
code: .
outputs: [model.json]
roles:
  worker:
    replicas: 2
    command: python multiworker.py
