# ray up cluster/gcp.yaml, once these are filled in (see docs/guides/clusters.md):
#   PROJECT   the project's id
#   REGISTRY  where the images were pushed
#   IMAGE     an Ubuntu image with Docker and NVIDIA's driver, such as a Deep Learning VM's
#   ACCOUNT   a service account that may use the bucket, and launch and end instances
cluster_name: loco-ray
max_workers: 12
idle_timeout_minutes: 3

provider:
  type: gcp
  project_id: PROJECT
  region: us-central1
  availability_zone: us-central1-a
auth:
  ssh_user: ubuntu

docker:
  container_name: loco-ray
  image: REGISTRY/loco-ray:cpu
  run_options:
    - --ulimit nofile=65536:65536
    - --env RAY_JOB_STOP_WAIT_TIME_S=120  # Time for a stopped job to save a large model. Ray's own is 3 s.
    # - --env-file secrets.env

# These run on each machine, before its container starts.
# initialization_commands:
  # For a private registry:
  # - gcloud auth configure-docker --quiet REGISTRY
  # For HF_TOKEN and MLflow's credentials, kept as lines of NAME=value in a secret, with `--env-file` above:
  # - gcloud secrets versions access latest --secret loco-ray >secrets.env

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0}  # It runs drivers, and no work that a worker can do.
    node_config:
      machineType: n2-standard-4
      disks:
        - {boot: true, autoDelete: true, type: PERSISTENT, initializeParams: {diskSizeGb: 100, sourceImage: IMAGE}}
      serviceAccounts: [{email: ACCOUNT, scopes: ["https://www.googleapis.com/auth/cloud-platform"]}]
  cpu:
    min_workers: 0
    max_workers: 4
    resources: {CPU: 8}
    node_config:
      machineType: n2-standard-8
      disks:
        - {boot: true, autoDelete: true, type: PERSISTENT, initializeParams: {diskSizeGb: 100, sourceImage: IMAGE}}
      serviceAccounts: [{email: ACCOUNT, scopes: ["https://www.googleapis.com/auth/cloud-platform"]}]
  gpu:
    min_workers: 0
    max_workers: 8
    resources: {CPU: 8, GPU: 1}
    docker: {worker_image: "REGISTRY/loco-ray:cuda", worker_run_options: [--gpus all]}
    node_config:
      machineType: g2-standard-8
      disks:
        - {boot: true, autoDelete: true, type: PERSISTENT, initializeParams: {diskSizeGb: 200, sourceImage: IMAGE}}
      serviceAccounts: [{email: ACCOUNT, scopes: ["https://www.googleapis.com/auth/cloud-platform"]}]
      scheduling: {provisioningModel: SPOT, onHostMaintenance: TERMINATE}

# The image has everything, and Ray's defaults would install other versions over it.
setup_commands: []
head_setup_commands: []

# The dashboard listens on the head's loopback only. `ray dashboard FILE` reaches it through SSH.
head_start_ray_commands:
  - ray stop
  - >-
    ulimit -n 65536; ray start --head --port=6379 --object-manager-port=8076 --disable-usage-stats
    --dashboard-host=127.0.0.1 --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ulimit -n 65536; ray start --address=$RAY_HEAD_IP:6379 --object-manager-port=8076 --disable-usage-stats
