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
      displayName: ddp-ads
      shapeName: VM.GPU.A10.1
      blockStorageSize: 50
  cluster:
    kind: pytorch
    apiVersion: v1.0
    spec:
      image: example.org/pytorch:2
      workDir: oci://training@example/ddp
      config:
        env:
          - name: SYNC_ARTIFACTS
            value: 1
      main:
        replicas: 1
      worker:
        replicas: 2
  runtime:
    kind: python
    apiVersion: v1.0
    spec:
      entryPoint: train.py
      args:
        - --checkpoint-dir %checkpoint_dir%
        - --out /opt/ml/model.json
