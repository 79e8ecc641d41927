# kubectl apply -k infra/
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: steadyreel
resources:
  - accounts.yaml
  - cronjob.yaml
configMapGenerator:
  - name: steadyreel-nightly
    files: [rayjob.yaml, settings.toml]
    options:
      disableNameSuffixHash: true # rayjob.yaml names it, and kustomize does not look inside that file
