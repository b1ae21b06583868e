# What an operator's installation adds to the built-in role `edit`.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: edit-training-jobs
  labels: {rbac.authorization.k8s.io/aggregate-to-edit: "true"}
rules:
- apiGroups:
  - batch.volcano.sh
  - jobset.x-k8s.io
  - kubeflow.org
  - scheduling.volcano.sh
  - scheduling.x-k8s.io
  resources: [jobs, jobsets, mpijobs, podgroups, pytorchjobs, tfjobs]
  verbs: [create, delete, deletecollection, get, list, patch, update, watch]
- apiGroups: [kueue.x-k8s.io]
  resources: [localqueues, workloads]
  verbs: [get, list, watch]
