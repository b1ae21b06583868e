# The parameter-server training as a TFJob:
#   gangly run tfjob.yaml --rehearse --no-container --code .
apiVersion: kubeflow.org/v1
kind: TFJob
metadata:
  name: parameter-server-kubeflow
spec:
  runPolicy:
    cleanPodPolicy: Running    # the servers never exit by themselves
  tfReplicaSpecs:
    Chief:
      replicas: 1
      template: &pod
        spec:
          containers:
            - name: tensorflow
              image: example.org/tensorflow:2
              command: [python, parameter_server.py]
    Worker:
      replicas: 2
      template: *pod
    PS:
      replicas: 1
      template: *pod
