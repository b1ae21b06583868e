# The same training as an Oracle ADS file:
#   gangly run ads.yaml --rehearse --no-container
kind: distributed
apiVersion: v1.0
spec:
  infrastructure:
    kind: infrastructure
    type: dataScienceJob
    apiVersion: v1.0
    spec:
      projectId: ocid1.datascienceproject.oc1..example
      compartmentId: ocid1.compartment.oc1..example
      subnetId: ocid1.subnet.oc1..example
      displayName: logistic-regression
      shapeName: VM.Standard2.4
      blockStorageSize: 50
  cluster:
    kind: dask
    apiVersion: v1.0
    spec:
      image: example.org/dask:latest
      workDir: oci://training@example/logistic-regression
      config:
        env:
          - name: SYNC_ARTIFACTS
            value: 1
      main:
        replicas: 1
      worker:
        replicas: 2
        config:
          startOptions:
            - --nthreads 1
  runtime:
    kind: python
    apiVersion: v1.0
    spec:
      entryPoint: train.py
      args:
        - --steps 30
