# The same training as a Volcano Job:
#   gangly run volcano.yaml --rehearse --no-container --code .
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: ddp-volcano
spec:
  schedulerName: volcano
  maxRetry: 3
  plugins:
    pytorch: ["--master=master", "--worker=worker", "--port=23456"]
  policies:
    - events: [PodFailed, PodEvicted]
      action: RestartJob
  tasks:
    - name: master
      replicas: 1
      template: &pod
        spec:
          restartPolicy: Never
          containers:
            - name: pytorch
              image: example.org/pytorch:2
              command: [python, train.py, --checkpoint-dir, "%checkpoint_dir%"]
              resources:
                limits:
                  nvidia.com/gpu: 1
    - name: worker
      replicas: 2
      template: *pod
