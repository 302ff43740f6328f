# ray up cluster/aws.yaml, once these are filled in (see docs/guides/clusters.md):
#   REGISTRY  where the images were pushed
#   AMI       an Ubuntu image with Docker and NVIDIA's driver, such as a Deep Learning Base AMI
#   PROFILE   an instance profile that may use the bucket, launch and end instances, and iam:PassRole its own role
cluster_name: loco-ray
max_workers: 12
idle_timeout_minutes: 3

provider:
  type: aws
  region: us-east-1
  cache_stopped_nodes: false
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
  # - aws ecr get-login-password | docker login --username AWS --password-stdin REGISTRY
  # For HF_TOKEN and MLflow's credentials, kept as lines of NAME=value in a secret, with `--env-file` above:
  # - aws secretsmanager get-secret-value --secret-id loco-ray --query SecretString --output text >secrets.env

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0}  # It runs drivers, and no work that a worker can do.
    node_config:
      InstanceType: m6i.xlarge
      ImageId: AMI
      IamInstanceProfile: {Name: PROFILE}
      BlockDeviceMappings: [{DeviceName: /dev/sda1, Ebs: {VolumeSize: 100, VolumeType: gp3}}]
  cpu:
    min_workers: 0
    max_workers: 4
    resources: {CPU: 8}
    node_config:
      InstanceType: c6i.2xlarge
      ImageId: AMI
      IamInstanceProfile: {Name: PROFILE}
      BlockDeviceMappings: [{DeviceName: /dev/sda1, Ebs: {VolumeSize: 100, VolumeType: gp3}}]
  gpu:
    min_workers: 0
    max_workers: 8
    resources: {CPU: 8, GPU: 1}
    docker: {worker_image: "REGISTRY/loco-ray:cuda", worker_run_options: [--gpus all]}
    node_config:
      InstanceType: g6.2xlarge
      ImageId: AMI
      IamInstanceProfile: {Name: PROFILE}
      BlockDeviceMappings: [{DeviceName: /dev/sda1, Ebs: {VolumeSize: 200, VolumeType: gp3}}]
      InstanceMarketOptions: {MarketType: spot}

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
