apiVersion: v1
kind: Namespace
metadata:
  name: steadyreel
---
# The head and the workers run as these. Give both the cloud role that reads INPUT and writes OUTPUT.
# They differ because KubeRay lets the head's account manage pods, and it is the workers that open uploads.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: steadyreel-head
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: steadyreel-worker
---
# The CronJob runs as this one. It may start and watch the RayJob, and nothing else.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: steadyreel-scheduler
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: steadyreel-scheduler
rules:
  - apiGroups: [ray.io]
    resources: [rayjobs]
    verbs: [create, delete, get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: steadyreel-scheduler
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: steadyreel-scheduler }
subjects:
  - { kind: ServiceAccount, name: steadyreel-scheduler }
