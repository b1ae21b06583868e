# The same training as a PyTorchJob:
#   gangly run pytorchjob.yaml --rehearse --no-container --code .
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata:
  name: ddp-kubeflow
spec:
  runPolicy:
    backoffLimit: 3
    cleanPodPolicy: Running
  pytorchReplicaSpecs:
    Master:
      replicas: 1
      restartPolicy: OnFailure
      template: &pod
        spec:
          containers:
            - name: pytorch
              image: example.org/pytorch:2
              command: [python, train.py]
              resources:
                limits:
                  nvidia.com/gpu: 1
    Worker:
      replicas: 2
      restartPolicy: OnFailure
      template: *pod
