# kubectl apply -f cluster/rayjob.yaml, once REGISTRY is filled in (see docs/guides/clusters.md).
# The secret loco-ray holds LOCO_RAY_STORAGE, MLFLOW_TRACKING_URI and any credentials, such as HF_TOKEN.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: loco-ray
spec:
  # A job cannot see KubeRay's worker groups, so it is told that there are GPUs.
  entrypoint: python jobs/run.py configs/demo.yaml resources.gpu=true resources.cpus=2 resources.workers=2
  runtimeEnvYAML: |
    env_vars: {RAY_JOB_STOP_WAIT_TIME_S: "120"}  # Time for a stopped job to save a large model. Ray's own is 3 s.
  backoffLimit: 2  # Each attempt continues the last.
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    rayVersion: 2.61.0
    enableInTreeAutoscaling: true
    autoscalerOptions: {version: v2, idleTimeoutSeconds: 180}
    authOptions: {mode: token}
    headGroupSpec:
      serviceType: ClusterIP  # The dashboard is reached with `kubectl port-forward`.
      rayStartParams: {num-cpus: "0", disable-usage-stats: "true"}
      template:
        spec:
          restartPolicy: Never
          securityContext: &unprivileged {runAsNonRoot: true, runAsUser: 1000}
          containers:
            - name: head
              image: REGISTRY/loco-ray:cpu
              envFrom: &settings [{secretRef: {name: loco-ray}}]
              securityContext: &no-sudo {allowPrivilegeEscalation: false}
              resources: {limits: {cpu: 2, memory: 8Gi}}
    workerGroupSpecs:
      - groupName: cpu
        replicas: 0
        minReplicas: 0
        maxReplicas: 4
        rayStartParams: {}
        template:
          spec:
            restartPolicy: Never
            securityContext: *unprivileged
            containers:
              - name: worker
                image: REGISTRY/loco-ray:cpu
                envFrom: *settings
                securityContext: *no-sudo
                resources: {limits: {cpu: 4, memory: 8Gi}}
      - groupName: gpu
        replicas: 0
        minReplicas: 0
        maxReplicas: 8
        rayStartParams: {}
        template:
          spec:
            restartPolicy: Never
            securityContext: *unprivileged
            tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
            # For spot machines, add your provider's nodeSelector.
            containers:
              - name: worker
                image: REGISTRY/loco-ray:cuda
                envFrom: *settings
                securityContext: *no-sudo
                resources: {limits: {cpu: 4, memory: 24Gi, nvidia.com/gpu: 1}}
