name: ddp
framework: pytorch
code: .
outputs: [model.json]
restarts: 2
roles:
  worker:
    replicas: 3
    # gpus: 1
    command: python train.py --checkpoint-dir %checkpoint_dir%
