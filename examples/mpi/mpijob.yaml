# The same training as an MPIJob:
#   gangly run mpijob.yaml --rehearse --no-container --code .
apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata:
  name: mpi-kubeflow
spec:
  slotsPerWorker: 2
  launcherCreationPolicy: WaitForWorkersReady
  runPolicy:
    backoffLimit: 2
    cleanPodPolicy: Running
  mpiReplicaSpecs:
    Launcher:
      replicas: 1
      template:
        spec:
          containers:
            - name: launcher
              image: example.org/mpi:4
              command: [mpirun, python, -m, mpi4py, train.py]    # one rank for each slot
    Worker:
      replicas: 2
      template:
        spec:
          containers:
            - name: worker
              image: example.org/mpi:4
