# Starts the RayJob each night and lives as long as it does, so `Forbid` keeps two nights from overlapping and the
# Job's own status is the run's. The steps are containers in sequence, because the kubectl image has no shell.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: steadyreel-nightly
spec:
  schedule: "0 2 * * *"
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 21600
  failedJobsHistoryLimit: 7
  jobTemplate:
    spec:
      backoffLimit: 0 # a retry would use up the three runs that a failed file gets in one night
      activeDeadlineSeconds: 82800
      podFailurePolicy:
        rules:
          - action: Ignore # an evicted pod is replaced, and its run carries on from the ledger
            onPodConditions: [{ type: DisruptionTarget, status: "True" }]
      template:
        spec:
          serviceAccountName: steadyreel-scheduler
          restartPolicy: Never
          securityContext:
            runAsNonRoot: true
            runAsUser: 1000
            seccompProfile: { type: RuntimeDefault }
          volumes:
            - { name: nightly, configMap: { name: steadyreel-nightly } }
          initContainers:
            # The RayJob has one fixed name, so even one that outlived its pod is gone before the next begins.
            - &kubectl
              name: remove-the-last-run
              image: rancher/kubectl:v1.34.1
              args: [delete, rayjob/steadyreel-nightly, --ignore-not-found, --cascade=foreground]
              volumeMounts: [{ name: nightly, mountPath: /nightly }]
              resources: { requests: { cpu: 10m, memory: 64Mi }, limits: { memory: 256Mi } }
              securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: [ALL] } }
            - <<: *kubectl
              name: start
              args: [create, --filename=/nightly/rayjob.yaml]
            # A RayJob that KubeRay finds invalid never gets an end time, nor a start time.
            - <<: *kubectl
              name: fail-unless-it-starts
              args: [wait, rayjob/steadyreel-nightly, "--for=jsonpath={.status.startTime}", --timeout=10m]
            - <<: *kubectl
              name: wait
              args: [wait, rayjob/steadyreel-nightly, "--for=jsonpath={.status.endTime}", --timeout=23h]
          containers:
            - <<: *kubectl
              name: succeed-if-it-did
              args: [wait, rayjob/steadyreel-nightly, "--for=jsonpath={.status.jobStatus}=SUCCEEDED", --timeout=30s]
