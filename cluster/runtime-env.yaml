# ray job submit --runtime-env cluster/runtime-env.yaml -- python jobs/run.py CONFIG [key=value ...]
# Run it in the project's folder. The upload also leaves out whatever .gitignore names.
working_dir: .
excludes: [.git, .venv, /build, /docs, /tests, /benchmarks, /runs, /mlartifacts, "mlflow.db*", "*.safetensors", "*.whl"]
env_vars:
  MLFLOW_DISABLE_TELEMETRY: "true"
  HF_HUB_DISABLE_TELEMETRY: "1"
  RAY_JOB_STOP_WAIT_TIME_S: "120"  # Time for a stopped job to save a large model. Ray's own is 3 s.
  # LOCO_RAY_STORAGE: s3://BUCKET/loco-ray
  # MLFLOW_TRACKING_URI: http://MLFLOW-HOST:5000
