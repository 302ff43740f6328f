# kubectl apply -f cluster/rayservice.yaml, once REGISTRY is filled in (see docs/guides/clusters.md).
# The secret loco-ray holds LOCO_RAY_TOKEN and any credentials, such as HF_TOKEN.
apiVersion: ray.io/v1
kind: RayService
metadata:
  name: loco-ray
spec:
  serveConfigV2: |
    applications:
      - name: loco-ray
        route_prefix: /
        import_path: loco_ray.runtime.service:build
        args:
          model: HuggingFaceTB/SmolLM2-135M-Instruct
          # adapter: s3://BUCKET/loco-ray/runs/first/adapter
          # rules: s3://BUCKET/loco-ray/data/rules.yaml
          min_replicas: 1
          max_replicas: 8
          gpu: true
          cpus: 2
  rayClusterConfig:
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
