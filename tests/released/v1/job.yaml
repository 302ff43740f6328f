model: /tmp/loco-ray-release/model
data: {rules: rules.yaml, facts: facts.csv}
packing: {statements: 4}
train: {epochs: 3, warmup: 1, packs_per_step: 2, learning_rate: 0.01, checkpoint_steps: 4, clip: null, lora: {rank: 2}}
resources: {cpus: 1, gpu: false}
