# One run on a cluster of its own, which grows with the night's uploads and is removed afterwards.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: steadyreel-nightly
  namespace: steadyreel
spec:
  entrypoint: python -m jobs.stabilize --settings /nightly/settings.toml
  activeDeadlineSeconds: 79200
  preRunningDeadlineSeconds: 1800 # KubeRay submits nothing until the first pods run: fail, if no node can hold them
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions:
      mode: token # KubeRay makes a new token for each cluster, and hands it to every pod
    enableInTreeAutoscaling: true
    headGroupSpec:
      rayStartParams:
        num-cpus: "0" # the head plans and records; an upload that crashes a decoder cannot take it down
      template:
        spec:
          serviceAccountName: steadyreel-head
          securityContext: &pod-security
            runAsNonRoot: true
            runAsUser: 1000
            fsGroup: 1000
            seccompProfile: { type: RuntimeDefault }
          volumes:
            - { name: nightly, configMap: { name: steadyreel-nightly } }
          containers:
            - name: head
              image: &image steadyreel:cpu
              envFrom: &aws-settings
                - secretRef: { name: steadyreel-aws, optional: true }
              securityContext: &container-security
                allowPrivilegeEscalation: false
                capabilities: { drop: [ALL] }
              volumeMounts: [{ name: nightly, mountPath: /nightly }]
              resources:
                requests: { cpu: "2", memory: 8Gi }
                limits: { cpu: "2", memory: 8Gi }
    workerGroupSpecs:
      - groupName: workers
        replicas: 1
        minReplicas: 1 # the pool sizes its workers from the nodes that it can see
        maxReplicas: 50
        rayStartParams:
          object-store-memory: "268435456" # videos travel as files, so the memory goes to the workers
        template:
          spec:
            serviceAccountName: steadyreel-worker
            securityContext: *pod-security
            volumes:
              # No size limit: exceeding one evicts the pod, and with it every video that is under way there.
              - { name: scratch, emptyDir: {} }
            containers:
              - name: worker
                image: *image
                envFrom: *aws-settings
                securityContext: *container-security
                volumeMounts: [{ name: scratch, mountPath: /scratch }]
                resources:
                  # A node with EKS's default disk of 20 GiB has room for this. docs/cluster.md says when to raise it.
                  # With `nvidia.com/gpu: 1` in the limits, 32Gi lets all 8 workers use the GPU: see docs/gpu.md.
                  requests: { cpu: "8", memory: 16Gi, ephemeral-storage: 12Gi }
                  limits: { cpu: "8", memory: 16Gi }
