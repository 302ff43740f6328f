# `serve deploy cluster/serve.yaml`, on a cluster that has loco-ray installed and LOCO_RAY_TOKEN in its environment.
# docs/reference/config.md describes each argument.
proxy_location: EveryNode
http_options:
  host: 127.0.0.1  # 0.0.0.0 behind a load balancer that ends TLS.
  port: 8000
applications:
  - name: loco-ray
    route_prefix: /
    import_path: loco_ray.runtime.service:build
    args:
      model: HuggingFaceTB/SmolLM2-135M-Instruct
      # adapter: s3://BUCKET/loco-ray/runs/first/adapter
      # rules: s3://BUCKET/loco-ray/data/rules.yaml
      min_replicas: 1
      max_replicas: 4
      cpus: 2
