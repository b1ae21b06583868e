name: jax
framework: jax
code: .
outputs: [model.json]
roles:
  worker:
    replicas: 3
    command: python train.py
